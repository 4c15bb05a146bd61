#!/usr/bin/env bash
# Runs a Ray head for `ray job submit` until Ctrl-C. It listens on loopback and contacts nothing.
# Arguments go to `ray start`.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PWD/.venv/bin:$PATH"

ray get-auth-token --generate >/dev/null 2>&1 # into ~/.ray/auth_token, where clients look
export RAY_AUTH_TOKEN_PATH="${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}"
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled
export PROTPAIR_PRIVATE_CLUSTER=1 PROTPAIR_JOB_HOME="$PWD"
[ "$(uname)" = Darwin ] && loopback=lo0 || loopback=lo
export GLOO_SOCKET_IFNAME=$loopback NCCL_SOCKET_IFNAME=$loopback

# Ray asks cloud metadata addresses where it runs unless its home holds this file, so it gets a home
# of its own. Its temporary files go there too, where no later cluster trips over them.
private=$(mktemp -d /tmp/ppXXXXXX)
trap 'rm -rf "$private"' EXIT
echo '{}' >"$private/ray_bootstrap_config.yaml"
XDG_CACHE_HOME="${XDG_CACHE_HOME:-$HOME/.cache}" HOME="$private" RAY_TMPDIR="$private" \
    ray start --head --block --disable-usage-stats --object-store-memory 1073741824 \
    --dashboard-agent-listen-port 0 "$@" # its usual port may be held by a private cluster
