# run_ltp.sh SECONDS TEST...: runs tests of LTP inside a guest, one after another, with the arguments that LTP lists.
# For each it prints "@@ TEST start", its output less the passes, "@@ TEST skip" for each skipped case, and "@@ TEST STATUS".

export LTPROOT=/opt/ltp TMPDIR=/tmp PATH=/opt/ltp/testcases/bin:$PATH
# Neither target shows its kernel's configuration, so a test that asks for it runs in any case.
export KCONFIG_SKIP_CHECK=1
# Tests that look for a race try for a tenth of their usual time, and those that measure time allow for a virtual machine.
export LTP_RUNTIME_MUL=0.1 LTP_VIRT_OVERRIDE=kvm

seconds=$1
shift
cd /tmp
grep -E "^($(IFS='|' && echo "$*"))[[:space:]]" $LTPROOT/runtest/syscalls >/run/list
while read -r test command; do
    echo "@@ $test start"
    timeout --signal KILL "$seconds" $command >/run/output 2>&1 </dev/null
    status=$?
    sed -n -e "/TCONF/{p;s/.*/@@ $test skip/p;d}" -e '/TPASS/d' -e 1,2000p /run/output
    printf '\n@@ %s %s\n' "$test" $status
done </run/list
