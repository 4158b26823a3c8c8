#!/bin/bash
# Uses what a shell script asks of a kernel. Prints a line for each part.
set -euo pipefail
cd "$(mktemp -d)"

echo "pipeline: $(seq 1000 | grep 7 | sort -rn | sed -n 2p)"
yes | head -1 >/dev/null || echo "broken pipe: ${PIPESTATUS[0]}"
echo "gzip: $(head -c 300000 /dev/zero | gzip | gzip -d | wc -c)"
echo "substitution: $(paste -d+ <(echo one) <(echo two))"
read -r line <<<"a here string"
echo "$line"

sleep 1000 &
kill $!
wait $! || echo "killed: $?"
trap 'echo trapped' USR1
kill -USR1 $$
timeout 0.1 sleep 1000 || echo "timeout: $?"

mkfifo fifo
echo "through a FIFO" >fifo &
cat fifo
mkdir -p a/b && echo text >a/b/file && cp -a a copy && ln -s copy link && mv a moved
echo "files: $(find -L . -name file | sort | xargs)"
rm -r moved copy
coproc cat
echo "from a coprocess" >&"${COPROC[1]}"
read -r line <&"${COPROC[0]}"
echo "$line" >/dev/stdout
exit 3
