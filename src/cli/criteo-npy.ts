import { Command } from "commander";

export const criteoNpyCommand = new Command("criteo-npy");
