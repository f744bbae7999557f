import { Command } from "commander";

export const runCommand = new Command("run");
