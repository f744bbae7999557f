import { grown } from "../../base/arrays.js";
import { Claim, LINE_CHANGED, LINE_HEAT, LINE_LEAVING, LINE_STEP } from "../../native/device/constants.js";
import type { DeviceKernels } from "../../native/device/kernels.js";
import { Place } from "../../native/table/constants.js";

/**
 * Which embedding lies in each line of a cache, and which is to leave it next. An embedding is known by its slot in the
 * host's store. A line that is leaving stays valid until its copy has reached the host, so a step can still claim it.
 */
export class Lines {
  /** The first line that was never handed out. */
  end = 0;
  /** For each slot, its line plus 1, or 0. */
  #lineOf = new Int32Array(0);
  /** For each line: its slot, its state, and while it is leaving, its ticket. */
  #slots = new Int32Array(0);
  #states = new Int32Array(0);
  #tickets = new Int32Array(0);
  #free = new Int32Array(0);
  #freeCount = 0;
  #leavingCount = 0;
  #hand = 0;
  /** The present step as a line's state holds it: a multiple of `LINE_STEP`. */
  #step = 0;
  #ticket = 0;

  constructor(
    private readonly kernels: DeviceKernels,
    public capacity: number,
  ) {}

  get available(): number {
    return this.capacity - this.end + this.#freeCount;
  }

  /** The lines that will be available once all copies have arrived. */
  get expected(): number {
    return this.available + this.#leavingCount;
  }

  /** -1 if the place is no slot, or has no line. */
  lineOf(place: number): number {
    return place >= Place.firstSlot && place < this.#lineOf.length ? this.#lineOf[place] - 1 : -1;
  }

  slotOf(line: number): number {
    return this.#slots[line];
  }

  /**
   * Starts a step, and keeps the lines of its embeddings for it. It sets `found` to each place's line, or -1, and
   * returns how many embeddings have a line, and how many lack one.
   */
  claim(places: Int32Array, found: Int32Array): { present: number; missing: number } {
    this.#step = (this.#step + LINE_STEP) | 0;
    const claim = new Int32Array(Claim.length);
    this.kernels.claimLines({ places, lineOf: this.#lineOf, states: this.#states, step: this.#step, found, claim });
    this.#leavingCount -= claim[Claim.wereLeaving];
    return { present: claim[Claim.present], missing: claim[Claim.missing] };
  }

  /** Gives available lines to the keys with these `numbers`, which `claim` has found missing. */
  take(places: Int32Array, numbers: Int32Array, found: Int32Array): void {
    const most = this.end + Math.max(0, numbers.length - this.#freeCount);
    [this.#slots, this.#states] = [grown(this.#slots, most), grown(this.#states, most)];
    const state = this.#step | LINE_CHANGED | 1;
    for (let i = 0; i < numbers.length; i++) {
      const slot = places[numbers[i]];
      const line = this.#freeCount > 0 ? this.#free[--this.#freeCount] : this.end++;
      if (slot >= this.#lineOf.length) this.#lineOf = grown(this.#lineOf, slot + 1);
      this.#lineOf[slot] = line + 1;
      this.#slots[line] = slot;
      this.#states[line] = state;
      found[numbers[i]] = line;
    }
  }

  release(line: number): void {
    if (this.#states[line] & LINE_LEAVING) this.#leavingCount--;
    this.#lineOf[this.#slots[line]] = 0;
    this.#states[line] = 0;
    this.#free = grown(this.#free, this.#freeCount + 1);
    this.#free[this.#freeCount++] = line;
  }

  /**
   * Chooses up to `wanted` lines that this step does not use, by the clock algorithm. Those that the host has as they
   * are become available at once. The others are `leaving` under the ticket, and need a copy.
   */
  chooseVictims(wanted: number): { leaving: Int32Array; ticket: number } {
    this.#tickets = grown(this.#tickets, this.end);
    const [states, leaving, ticket] = [this.#states, new Int32Array(wanted), ++this.#ticket];
    let [chosen, count] = [0, 0];
    for (let visits = LINE_HEAT * this.end; chosen < wanted && visits > 0; visits--) {
      this.#hand = this.#hand + 1 < this.end ? this.#hand + 1 : 0;
      const line = this.#hand;
      if ((states[line] & LINE_HEAT) === 0 || (states[line] & -LINE_STEP) === this.#step) continue;
      states[line]--;
      if (states[line] & LINE_HEAT) continue;
      chosen++;
      if (states[line] & LINE_CHANGED) {
        states[line] |= LINE_LEAVING;
        this.#tickets[line] = ticket;
        leaving[count++] = line;
      } else this.release(line);
    }
    this.#leavingCount += count;
    return { leaving: leaving.subarray(0, count), ticket };
  }

  /** False if the line has been used or released since, which makes the copy useless. */
  isLeaving(line: number, ticket: number): boolean {
    return (this.#states[line] & LINE_LEAVING) !== 0 && this.#tickets[line] === ticket;
  }

  /** The lines that are newer than the host's records. They then count as written back. */
  takeChanged(): Int32Array {
    const [states, changed] = [this.#states, new Int32Array(this.end)];
    let count = 0;
    for (let line = 0; line < this.end; line++) {
      if (states[line] & LINE_CHANGED) changed[count++] = line;
      states[line] &= ~LINE_CHANGED;
    }
    return changed.subarray(0, count);
  }
}
