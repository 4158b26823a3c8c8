// `load sandbox`: shuts a user's load command into an image's files, and becomes that command.
//
// It starts as process 1 of new user, mount, UTS and process namespaces, and reads a Sandbox as JSON on standard input.
// Nothing that the user chose, such as a variable, has any effect before the root has been changed.

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"unsafe"
)

type Sandbox struct {
	// The image's unpacked files.
	Root, Workdir string
	Env           []string
	// The command for /bin/sh, and as words for an image that has no shell. Words is empty if only a shell can read it.
	Script    string
	Words     []string
	Processes uint64
}

// The image may have anything at these places, such as a link that leads out of it.
func mountAfresh(path, kind, options string) error {
	return errors.Join(
		os.RemoveAll(path),
		os.Mkdir(path, 0o755),
		syscall.Mount(kind, path, kind, syscall.MS_NOSUID|syscall.MS_NODEV, options),
	)
}

func changeRoot(root string) error {
	dev, marker := filepath.Join(root, "dev"), filepath.Join(root, ".sandbox")
	err := errors.Join(
		os.Chmod(root, 0o755),
		mountAfresh(filepath.Join(root, "proc"), "proc", ""),
		mountAfresh(dev, "tmpfs", "mode=755,size=64m"),
		// The watch on the limits looks for this file. A mount point cannot be removed.
		os.RemoveAll(marker),
		os.WriteFile(marker, nil, 0o444),
		syscall.Mount(marker, marker, "", syscall.MS_BIND, ""),
	)
	if err != nil {
		return err
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom"} {
		path := filepath.Join(dev, name)
		err = errors.Join(err, os.WriteFile(path, nil, 0o666), syscall.Mount("/dev/"+name, path, "", syscall.MS_BIND, ""))
	}
	for name, target := range map[string]string{"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"} {
		err = errors.Join(err, os.Symlink(target, filepath.Join(dev, name)))
	}
	// A process whose root was changed can make no user namespace, and so cannot regain a capability.
	return errors.Join(err, os.Mkdir(filepath.Join(dev, "shm"), 0o777), syscall.Chroot(root), os.Chdir("/"))
}

// Calls that reach parts of the kernel which no namespace divides, and which container engines refuse too:
// add_key, request_key, keyctl, syslog, perf_event_open, bpf, userfaultfd and the three of io_uring.
var refusedCalls = []uint32{248, 249, 250, 103, 298, 321, 323, 425, 426, 427}

// Other families, such as vsock, are not held in by a network namespace.
var socketFamilies = []uint32{syscall.AF_UNIX, syscall.AF_INET, syscall.AF_INET6, syscall.AF_NETLINK}

// A seccomp filter for x86-64. The offsets are those of struct seccomp_data.
func callFilter() []syscall.SockFilter {
	const (
		number, architecture, firstArgument = 0, 4, 16
		x8664, firstX32Call                 = 0xc000003e, 0x40000000
		allow, refuse                       = 0x7fff0000, 0x00050000 | uint32(syscall.ENOSYS)
		equal, atLeast                      = syscall.BPF_JMP | syscall.BPF_JEQ, syscall.BPF_JMP | syscall.BPF_JGE
	)
	var filter []syscall.SockFilter
	load := func(offset uint32) {
		filter = append(filter, syscall.SockFilter{Code: syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS, K: offset})
	}
	answer := func(action uint32) { filter = append(filter, syscall.SockFilter{Code: syscall.BPF_RET, K: action}) }
	answerIf := func(test uint16, value, action uint32) {
		filter = append(filter, syscall.SockFilter{Code: test, K: value, Jf: 1})
		answer(action)
	}
	answerUnless := func(value, action uint32) {
		filter = append(filter, syscall.SockFilter{Code: equal, K: value, Jt: 1})
		answer(action)
	}
	load(architecture)
	answerUnless(x8664, refuse)
	load(number)
	answerIf(atLeast, firstX32Call, refuse)
	for _, call := range refusedCalls {
		answerIf(equal, call, refuse)
	}
	answerUnless(syscall.SYS_SOCKET, allow)
	load(firstArgument)
	for _, family := range socketFamilies {
		answerIf(equal, family, allow)
	}
	answer(refuse)
	return filter
}

// These hold for the calling thread, which must be the one that then calls exec.
func dropPrivileges() error {
	const ambientCapabilities, clearAll, filterMode = 47, 4, 2
	// A user other than root keeps only its ambient capabilities across exec.
	if _, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, ambientCapabilities, clearAll, 0, 0, 0, 0); errno != 0 {
		return errno
	}
	filter := callFilter()
	program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_SECCOMP, filterMode, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

func (it *Sandbox) command() ([]string, error) {
	if _, err := os.Stat("/bin/sh"); err == nil {
		return []string{"/bin/sh", "-c", it.Script}, nil
	}
	if len(it.Words) == 0 {
		return nil, errors.New("the command needs a shell, and its files have no /bin/sh")
	}
	return it.Words, nil
}

// It returns only if it fails.
func enterSandbox() error {
	const processesLimit = 6
	runtime.LockOSThread()
	var it Sandbox
	if err := json.NewDecoder(os.Stdin).Decode(&it); err != nil {
		return err
	}
	if os.Getpid() != 1 || os.Getuid() == 0 {
		return errors.New("it must be process 1 of its namespace, and not root")
	}
	// The descriptors that brought this program and the image.
	for descriptor := 3; descriptor < 16; descriptor++ {
		syscall.CloseOnExec(descriptor)
	}
	err := errors.Join(
		os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0),
		syscall.Sethostname([]byte("load")),
		syscall.Setrlimit(processesLimit, &syscall.Rlimit{Cur: it.Processes, Max: it.Processes}),
		syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}),
		changeRoot(it.Root),
	)
	if err != nil {
		return fmt.Errorf("its sandbox cannot be made: %w", err)
	}
	_ = os.Mkdir("/tmp", 0o777)
	for _, variable := range it.Env {
		if path, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			os.Setenv("PATH", path)
		}
	}
	words, err := it.command()
	if err = errors.Join(err, os.Chdir(it.Workdir), dropPrivileges()); err != nil {
		return err
	}
	program, err := exec.LookPath(words[0])
	if err != nil {
		return err
	}
	return syscall.Exec(program, words, it.Env)
}
