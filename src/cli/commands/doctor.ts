import { Command } from "commander";
import { type CommonFlags, withCommonFlags } from "../flags/common.js";
import { print } from "../output.js";

async function run(flags: CommonFlags): Promise<void> {
  const { doctor, describeDiagnosis } = await import("../../tools/doctor.js");
  const found = doctor();
  print(flags, found, describeDiagnosis(found));
}

export const doctorCommand = withCommonFlags(
  new Command("doctor").description("show the CPU, kernels, memory and MPI in use, and how to get what is missing"),
  ["set", "threads", "checkpoint"],
).action(run);
