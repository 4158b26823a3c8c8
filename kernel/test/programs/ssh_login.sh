# Logs in over loopback. sshd's process that talks to the client before the login runs under a seccomp filter.
echo 'sshd:x:100:65534::/run/sshd:/usr/sbin/nologin' >>/etc/passwd
mkdir -p /run/sshd /root/.ssh
cd /root/.ssh
for key in host id_ed25519; do ssh-keygen -q -t ed25519 -N '' -f $key; done
cp id_ed25519.pub authorized_keys
/usr/sbin/sshd -f /dev/null -h "$PWD/host" -E /run/sshd.log -o ListenAddress=127.0.0.1 -o LogLevel=DEBUG3
until grep -q 'Server listening' /run/sshd.log; do sleep 0.1; done
ssh -F /dev/null -o StrictHostKeyChecking=no -o BatchMode=yes 127.0.0.1 'echo "logged in as $(id -un)"' </dev/null
grep -i 'seccomp\|fatal\|Accepted' /run/sshd.log
