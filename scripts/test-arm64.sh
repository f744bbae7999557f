#!/bin/sh
# Cross-compiles the addon for arm64, and runs the kernel tests on it under emulation. It needs Debian's
# g++-aarch64-linux-gnu and qemu-user. The first argument is a Node for arm64; the others go on to vitest.
#   micromamba create -p /tmp/node-arm64 --platform linux-aarch64 -c conda-forge nodejs
#   sh scripts/test-arm64.sh /tmp/node-arm64/bin/node
set -eu
node_arm64=$(realpath "${1:?name a Node for arm64}")
shift
cd "$(dirname "$0")/.."

CXX=aarch64-linux-gnu-g++ node scripts/build-addon.js --arch arm64
[ -d dist ] || npx tsc

emulated="$PWD/build/cross/node"
printf '#!/bin/sh\nexec qemu-aarch64 -L /usr/aarch64-linux-gnu "%s" "$@"\n' "$node_arm64" >"$emulated"
chmod +x "$emulated"

# Vitest itself stays on this machine's Node, and starts its workers with `process.execPath`.
RECLOOM_ADDON="$PWD/build/cross/recloom-linux-arm64.node" EMULATED_NODE="$emulated" \
  exec node --import 'data:text/javascript,if (process.arch !== "arm64") process.execPath = process.env.EMULATED_NODE' \
  node_modules/vitest/vitest.mjs run test/kernels --testTimeout 900000 "$@"
