#!/bin/bash
# A load command that prints what it can reach, as figures. Its argument is a file that the test has made.
ping() { (exec 3<>"/dev/tcp/$1/$2" && printf 'PING\r\n' >&3 && read -r -t 10 -u 3 _) 2>/dev/null; }
say() { if "${@:2}"; then echo "$1=1"; else echo "$1=0"; fi; }
say guest ping "$UNIKILN_HOST" "$UNIKILN_PORT"
say companion ping 10.0.2.2 6379
say file test -e "$1"
say variable test -n "$RUNNERS_OWN"
processes=(/proc/[0-9]*)
echo "processes=${#processes[@]}"
while read -r name value; do
  case $name in
  CapEff:) say capabilities test $((16#$value)) != 0 ;;
  Seccomp:) say filtered test "$value" = 2 ;;
  esac
done </proc/$$/status
echo "round=$UNIKILN_ROUND"
