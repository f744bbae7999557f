// The kinds of value that config keys take.
import { z } from "zod";

export const whole = (least: number, most = 2 ** 31 - 1): z.ZodInt => z.int().min(least).max(most);
export const name = z.string().min(1);
export const names = z.union([name, z.array(name).min(1)], { error: "expected text, or a list of texts" });
export const width = whole(1, 4096);
export const layers = z.array(whole(1, 16_384)).max(32);
export const fraction = z.number().min(0).lt(1);
export const amount = z.number().min(0).max(1e30);
