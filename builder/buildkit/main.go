// The engine that builds Dockerfiles: BuildKit as a library, with no daemon, for one build.
//
// builder/engines/buildkit.ts starts it inside the sandbox, with the path of a job's JSON file.
// It writes the log to standard error, the root filesystem to standard output as a tar archive, and
// one outcome to descriptor 4. If it ends without an outcome, it has crashed.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"syscall"

	"github.com/sirupsen/logrus"
	fscopy "github.com/tonistiigi/fsutil/copy"
)

const outcomeFD = 4

// job is written by builder/engines/buildkit.ts.
type job struct {
	// Store is the folder that is kept between builds, and CacheBytes is how much it may keep.
	Store      string
	CacheBytes int64
	// Context and Recipe are folders. The second holds the file "Dockerfile".
	Context string
	Recipe  string
	// Options are for BuildKit's Dockerfile frontend, such as "target" and "build-arg:NAME".
	Options map[string]string
	Secrets map[string][]byte
	// Logins hold USER:PASSWORD, by registry.
	Logins map[string]string
	// Mirror is a registry that is asked before Docker Hub.
	Mirror      string
	LocalImages []localImage
}

// outcome has a Config if the build succeeded. Otherwise its other fields say why not.
type outcome struct {
	Config json.RawMessage `json:"config,omitempty"`
	// Wanted lists local images, by id, that the job must be sent again with.
	Wanted []string `json:"wanted,omitempty"`
	// Damaged says that the store cannot be trusted, and must be deleted.
	Damaged bool   `json:"damaged,omitempty"`
	Error   string `json:"error,omitempty"`
	// Line is the Dockerfile's line that Error is about.
	Line int32 `json:"line,omitempty"`
	// LastOutput is the last line that the failed step printed.
	LastOutput string `json:"lastOutput,omitempty"`
}

func failure(err error) outcome {
	return outcome{Error: err.Error(), Damaged: errors.Is(err, errDamaged)}
}

func readJob(path string) (job, error) {
	var read job
	text, err := os.ReadFile(path)
	if err != nil {
		return read, err
	}
	return read, json.Unmarshal(text, &read)
}

func main() {
	// BuildKit expects these of its process. Its own log is for its developers.
	syscall.Umask(0)
	fscopy.UmaskIsZero = true
	logrus.SetOutput(io.Discard)
	// No step of a build may inherit a descriptor of ours.
	for fd := 3; fd < 10; fd++ {
		syscall.CloseOnExec(fd)
	}

	work, err := readJob(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	result := build(context.Background(), work)
	if err := json.NewEncoder(os.NewFile(outcomeFD, "outcome")).Encode(result); err != nil {
		log.Fatal(err)
	}
}
