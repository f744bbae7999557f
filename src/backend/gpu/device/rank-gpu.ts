// Gives each rank on a machine a GPU of its own. Dawn chooses an adapter only by its name, which equal GPUs share. So
// the choice goes through Mesa's device selection layer for Vulkan, which works with every vendor's driver.
import { accessSync, constants, existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";

const PCI_ADDRESS = /^[\da-f]{4}:[\da-f]{2}:[\da-f]{2}\.\d$/;

const entriesOf = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);

interface Card {
  address: string;
  /** Its file in /dev. */
  node: string;
}

/** NVIDIA's GPUs if there are any, since they need have no render node; and otherwise all that have one. */
function cardsOf(root: string): Card[] {
  const [nvidia, drm] = [join(root, "proc/driver/nvidia/gpus"), join(root, "sys/class/drm")];
  const ofNvidia = entriesOf(nvidia).map((address) => {
    const minor = /^Device Minor:\s*(\d+)/m.exec(readFileSync(join(nvidia, address, "information"), "utf8"))?.[1];
    return { address, node: `nvidia${minor}` };
  });
  if (ofNvidia.length > 0) return ofNvidia;
  return entriesOf(drm)
    .filter((name) => name.startsWith("renderD"))
    .map((name) => ({ address: basename(realpathSync(join(drm, name, "device"))), node: `dri/${name}` }))
    .filter(({ address }) => PCI_ADDRESS.test(address));
}

/** A container or a scheduler's job sees all of a machine's GPUs listed, but may open only its own. */
function mayOpen(path: string): boolean {
  try {
    accessSync(path, constants.R_OK | constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/**
 * The number of GPUs that a rank may open, and the variables that hide all but one from it.
 * `rank` counts the ranks on this machine. There are no variables where there is no choice.
 */
export function gpuOfRank(rank: number, root = "/"): { gpus: number; selection?: Record<string, string> } {
  const addresses = cardsOf(root)
    .flatMap(({ address, node }) => (mayOpen(join(root, "dev", node)) ? [address] : []))
    .sort();
  if (addresses.length < 2) return { gpus: addresses.length };
  const tag = `pci-${addresses[rank % addresses.length].replace(/[:.]/g, "_")}`;
  // A `!` after the tag would hide the others too, but older layers, such as Debian 12's, then match no GPU.
  return { gpus: addresses.length, selection: { DRI_PRIME: tag, MESA_VK_DEVICE_SELECT_FORCE_DEFAULT_DEVICE: "1" } };
}
