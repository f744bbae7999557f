import { spawnSync } from "node:child_process";

/** `mpirun`, or what RECLOOM_MPIRUN names, with the flags that let it start any number of ranks here. None without it. */
export function launcher() {
  const program = process.env.RECLOOM_MPIRUN || "mpirun";
  const { stdout, error } = spawnSync(program, ["--version"], { encoding: "utf8" });
  if (error) return undefined;
  if (!/Open MPI|OpenRTE/.test(stdout)) return [program];
  return [program, "--oversubscribe", ...(process.getuid() === 0 ? ["--allow-run-as-root"] : [])];
}
