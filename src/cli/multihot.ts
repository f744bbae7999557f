import { Command } from "commander";

export const multihotCommand = new Command("multihot");
