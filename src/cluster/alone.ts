import { usableCpus } from "../base/machine.js";
import type { Communicator, Numbers, Transfer } from "./communicator.js";

const ENDED: Transfer = { wait: () => {}, done: async () => {} };

function copy(send: Numbers, receive: Numbers): Transfer {
  receive.set(send);
  return ENDED;
}

/** A run of one process. */
export const ALONE: Communicator = {
  rank: 0,
  size: 1,
  get threads(): number {
    return usableCpus();
  },
  bytesSent: 0,
  allReduce: copy,
  allToAll: (send, [count], receive) => copy(send.subarray(0, count), receive),
  allGather: copy,
  broadcast: () => ENDED,
  barrier: () => ENDED,
};
