// Locks the folder or bucket in its argument, says so, and holds on until it is killed or its parent ends.
import { LocalStorage } from "../../dist/storage/local.js";
import { openS3 } from "../../dist/storage/s3.js";

const place = process.argv[2];
const storage = place.startsWith("s3://") ? await openS3(place) : new LocalStorage(place);
await storage.lock();
console.log("locked");
process.stdin.resume();
