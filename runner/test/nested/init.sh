#!/busybox sh
# Process 1 of the nested machine. Its root is a shared folder, under a layer in memory.
/busybox mkdir -p /bin /lower /layer /new
/busybox --install -s /bin
export PATH=/bin
for module in /modules/*; do insmod "$module"; done
share() { mkdir -p "$2" && mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,cache=$3" "$1" "$2"; }
share root /lower loose
mount -t tmpfs layer /layer
mkdir /layer/upper /layer/work
mount -t overlay -o lowerdir=/lower,upperdir=/layer/upper,workdir=/layer/work root /new
for name in unikiln node firecracker solo5 images; do share $name /new/opt/$name loose; done
share work /new/opt/work none
mount -t devtmpfs dev /new/dev
mount -t proc proc /new/proc
mount -t sysfs sys /new/sys
exec switch_root /new /bin/sh /opt/unikiln/runner/test/nested/start.sh
