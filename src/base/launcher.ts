// What a launcher such as mpirun or srun tells each process that it starts.

export interface Launch {
  rank: number;
  size: number;
}

const VARIABLES = [
  ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
  ["PMI_RANK", "PMI_SIZE"],
  // A batch script has SLURM_NTASKS too, but only the tasks of an srun have the step's count.
  ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
];

/** Makes this process count as one that no launcher started. */
export function forgetLauncher(): void {
  for (const name of VARIABLES.flat()) delete process.env[name];
}

export function launchOf(env = process.env): Launch {
  const found = VARIABLES.map((names) => names.map((name) => Number.parseInt(env[name] ?? "", 10))).find(
    ([rank, size]) => rank >= 0 && rank < size,
  );
  return found ? { rank: found[0], size: found[1] } : { rank: 0, size: 1 };
}
