#!/bin/sh
# Cross-compiles the addon for arm64, and runs the kernel tests on it under emulation. Arguments go on to vitest.
# It needs Debian, with g++-aarch64-linux-gnu and qemu-user. It installs nothing outside build/cross.
set -eu
cd "$(dirname "$0")/.."
cross="$PWD/build/cross"

CXX=aarch64-linux-gnu-g++ node scripts/build-addon.js --arch arm64
[ -d dist ] || npx tsc

# Node for arm64, with its libraries, from the first Debian that has Node 20.
if [ ! -d "$cross/root" ]; then
  apt="$cross/apt"
  mkdir -p "$apt/lists/partial" "$apt/archives/partial" "$apt/root"
  : >"$apt/status"
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1)
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$apt/sources.list"
  for task in update "install --download-only --no-install-recommends nodejs"; do
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$apt" -o Dir::Cache="$apt" \
      -o Dir::State::status="$apt/status" -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=- $task
  done
  for package in "$apt"/archives/*.deb; do dpkg-deb --extract "$package" "$apt/root"; done
  ln -s usr/lib "$apt/root/lib"
  mv "$apt/root" "$cross/root"
  rm -r "$apt"
fi

# The CPU of many arm64 servers. qemu's default has pointer authentication, which is slow to emulate.
printf '#!/bin/sh\nexec qemu-aarch64 -cpu neoverse-n1 -L "%s" "%s" "$@"\n' "$cross/root" "$cross/root/usr/bin/node" >"$cross/node"
chmod +x "$cross/node"

# Vitest itself stays on this machine's Node. It starts its workers with `process.execPath`, and so do tests their programs.
RECLOOM_ADDON="$cross/recloom-linux-arm64.node" EMULATED_NODE="$cross/node" \
  NODE_OPTIONS='--import=data:text/javascript,process.execPath=process.env.EMULATED_NODE' \
  exec node node_modules/vitest/vitest.mjs run test/native test/backend/aliases.test.js --testTimeout 900000 "$@"
