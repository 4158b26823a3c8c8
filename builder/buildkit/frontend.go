// Turns a Dockerfile into steps, and their result into a tar archive.

package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/moby/buildkit/cache"
	"github.com/moby/buildkit/executor"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	"github.com/moby/buildkit/frontend"
	dockerfile "github.com/moby/buildkit/frontend/dockerfile/builder"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/snapshot"
	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/buildkit/worker"
	"github.com/tonistiigi/fsutil"
)

const (
	dockerfileFrontend = "dockerfile.v0"
	exportFrontend     = "export"
	syntaxArgument     = "build-arg:BUILDKIT_SYNTAX"
)

// dockersOwnSyntax matches the releases of the frontend that is compiled in. It reads all that they do.
var dockersOwnSyntax = regexp.MustCompile(
	`^((index\.)?docker\.io/)?docker/dockerfile(-upstream)?(:(latest|labs|experimental|1[\w.-]*))?(@sha256:\w+)?$`,
)

// readDockerfile is BuildKit's Dockerfile frontend. It pulls only a "# syntax" that is not Docker's own.
func readDockerfile(recipe string) gateway.BuildFunc {
	return func(ctx context.Context, client gateway.Client) (*gateway.Result, error) {
		text, err := os.ReadFile(filepath.Join(recipe, "Dockerfile"))
		if err != nil {
			return nil, err
		}
		options := client.BuildOpts().Opts
		syntax, isChosen := options[syntaxArgument]
		if !isChosen {
			syntax, _, _, _ = parser.DetectSyntax(text)
		}
		if syntax == dockerfileFrontend || dockersOwnSyntax.MatchString(syntax) {
			// This option tells the frontend that it is the one which the directive names.
			options["cmdline"] = syntax
		}
		return dockerfile.Build(ctx, client)
	}
}

// exporter is a frontend that builds the Dockerfile and writes out its files.
// BuildKit's own exporters would first make and compress layers, which nothing here needs.
type exporter struct {
	output io.Writer
	// plan is set once the Dockerfile has been read and its base images have been found.
	plan *pb.Definition
	// config is the image's, as JSON.
	config []byte
}

func (e *exporter) Solve(
	ctx context.Context, bridge frontend.FrontendLLBBridge, _ executor.Executor, options map[string]string,
	_ map[string]*pb.Definition, sessionID string, _ *session.Manager,
) (*frontend.Result, error) {
	image, err := bridge.Solve(ctx, frontend.SolveRequest{Frontend: dockerfileFrontend, FrontendOpt: options}, sessionID)
	if err != nil {
		return nil, err
	}
	platforms, err := exptypes.ParsePlatforms(image.Metadata)
	if err != nil {
		return nil, err
	}
	platform := platforms.Platforms[0]
	e.config = exptypes.ParseKey(image.Metadata, exptypes.ExporterImageConfigKey, &platform)
	steps, _ := image.FindRef(platform.ID)
	// FROM scratch by itself has no files, and an empty archive says so.
	if steps == nil {
		return nil, nil
	}
	defer steps.Release(ctx)
	e.plan = steps.Definition()
	result, err := steps.Result(ctx)
	if err != nil {
		return nil, err
	}
	return nil, e.writeFiles(ctx, result.Sys().(*worker.WorkerRef).ImmutableRef, sessionID)
}

func (e *exporter) writeFiles(ctx context.Context, files cache.ImmutableRef, sessionID string) error {
	if files == nil {
		return nil
	}
	mountable, err := files.Mount(ctx, true, session.NewGroup(sessionID))
	if err != nil {
		return err
	}
	mounter := snapshot.LocalMounter(mountable)
	folder, err := mounter.Mount()
	if err != nil {
		return err
	}
	defer mounter.Unmount()
	tree, err := fsutil.NewFS(folder)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(e.output, 1<<20)
	if err := fsutil.WriteTar(ctx, tree, buffered); err != nil {
		return err
	}
	return buffered.Flush()
}
