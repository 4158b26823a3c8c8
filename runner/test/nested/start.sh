# Starts what a host with KVM or Xen has, and then the cases.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/opt/node:/opt/firecracker:/opt/solo5:/usr/lib/xen-4.17/bin HOME=/root
export UNIKILN_BOOT_SECONDS=600
mkdir -p /dev/pts /dev/shm /run/xen /run/xenstored /run/lock /var/lib/xen /var/lib/xenstored /var/log/xen
mount -t devpts pts /dev/pts
mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
rm -rf /var/run && ln -s /run /var/run
ln -s mawk /usr/bin/awk
echo root:x:0:0::/root:/bin/sh >/etc/passwd
load() { for name; do busybox insmod "$(echo /lib/modules/*/kernel/$name.ko)"; done; }

if [ -d /proc/xen ]; then
  load drivers/xen/xen-privcmd drivers/xen/xenfs/xenfs drivers/xen/xen-evtchn drivers/xen/xen-gntdev drivers/xen/xen-gntalloc \
    drivers/block/xen-blkback/xen-blkback drivers/net/xen-netback/xen-netback
  mount -t xenfs xenfs /proc/xen
  xenstored --pid-file /run/xenstored.pid
  xen-init-dom0
  xenconsoled
  export UNIKILN_RUN_UNCONFINED=1
else
  load virt/lib/irqbypass arch/x86/kvm/kvm drivers/crypto/ccp/ccp arch/x86/kvm/kvm-amd
  export UNIKILN_ACCELERATOR=kvm
fi
load drivers/net/tun drivers/block/loop crypto/crc32c_generic lib/crc16 fs/mbcache fs/jbd2/jbd2 fs/ext4/ext4
[ -d /proc/xen ] || load drivers/net/tap drivers/vhost/vhost_iotlb drivers/vhost/vhost drivers/vhost/vhost_net
# Code that is made at run time is slow to emulate.
node --jitless /opt/unikiln/runner/test/nested/cases.mjs
busybox poweroff -f
