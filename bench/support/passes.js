/** Times a pass over some data, by the clock and by the CPU time of all threads. `pass` gives its count of rows. */
export async function timePass(pass) {
  const [began, cpuBefore] = [performance.now(), process.cpuUsage()];
  const rows = await pass();
  const { user, system } = process.cpuUsage(cpuBefore);
  return { rows, rate: (1e3 * rows) / (performance.now() - began), cpu_rate: (1e6 * rows) / (user + system) };
}
