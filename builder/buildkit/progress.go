// Writes a build's progress as whole lines. Stages run at once, so each line starts with its step's number.

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/solver/errdefs"
	"github.com/moby/buildkit/solver/llbsolver"
	"github.com/opencontainers/go-digest"
)

const (
	maxLineBytes     = 64 << 10
	slowStep         = 500 * time.Millisecond
	transferInterval = 3 * time.Second
)

type step struct {
	number int
	name   string
	// endedAt is the end of the last span of work that was logged. A step may have several.
	endedAt time.Time
	// partial holds the start of a line, for each of the step's streams.
	partial    map[int][]byte
	lastOutput string
}

type progressLog struct {
	output io.Writer
	steps  map[digest.Digest]*step
	shown  int
	// transferAt is when a download's progress was last logged.
	transferAt time.Time
}

func newProgressLog(output io.Writer) *progressLog {
	return &progressLog{output: output, steps: map[digest.Digest]*step{}, transferAt: time.Now()}
}

// lastOutputOf gives the last line that was printed by the step which failed with err.
func (l *progressLog) lastOutputOf(err error) string {
	var failed *errdefs.VertexError
	if errors.As(err, &failed) {
		if s := l.steps[digest.Digest(failed.Digest)]; s != nil {
			return s.lastOutput
		}
	}
	return ""
}

// follow logs the build with that id until it ends.
func (l *progressLog) follow(ctx context.Context, solver *llbsolver.Solver, id string) error {
	updates := make(chan *client.SolveStatus)
	failed := make(chan error, 1)
	go func() { failed <- solver.Status(ctx, id, updates) }()
	for update := range updates {
		l.add(update)
	}
	return <-failed
}

// say gives a step its number and heading when there is first something to say of it.
func (l *progressLog) say(s *step, text string) {
	if s.number == 0 {
		l.shown++
		s.number = l.shown
		fmt.Fprintf(l.output, "#%d %s\n", s.number, s.name)
	}
	if text != "" {
		fmt.Fprintf(l.output, "#%d %s\n", s.number, text)
	}
}

func (l *progressLog) sayOutput(s *step, line []byte) {
	if len(bytes.TrimSpace(line)) > 0 {
		s.lastOutput = string(bytes.TrimSpace(line))
		l.say(s, string(line))
	}
}

func (l *progressLog) add(update *client.SolveStatus) {
	for _, vertex := range update.Vertexes {
		if l.steps[vertex.Digest] == nil {
			l.steps[vertex.Digest] = &step{name: vertex.Name, partial: map[int][]byte{}}
		}
		if s := l.steps[vertex.Digest]; s.number == 0 && vertex.Started != nil && !isInternal(vertex) {
			if vertex.Cached {
				s.name = "CACHED " + s.name
			}
			l.say(s, "")
		}
	}
	for _, entry := range update.Logs {
		l.addOutput(entry)
	}
	for _, status := range update.Statuses {
		if s := l.steps[status.Vertex]; s != nil && status.Total > 0 && time.Since(l.transferAt) > transferInterval {
			l.transferAt = time.Now()
			l.say(s, fmt.Sprintf("%d of %d MiB", status.Current>>20, status.Total>>20))
		}
	}
	for _, warning := range update.Warnings {
		fmt.Fprintf(l.output, "Warning: %s\n", warning.Short)
	}
	for _, vertex := range update.Vertexes {
		if vertex.Completed != nil {
			l.end(vertex)
		}
	}
}

// isInternal is true of work that no line of the Dockerfile asks for, such as reading the Dockerfile.
func isInternal(vertex *client.Vertex) bool {
	return strings.HasPrefix(vertex.Name, "[internal]")
}

func (l *progressLog) addOutput(entry *client.VertexLog) {
	s := l.steps[entry.Vertex]
	if s == nil {
		return
	}
	held := append(s.partial[entry.Stream], entry.Data...)
	end := bytes.LastIndexAny(held, "\r\n") + 1
	for line := range bytes.FieldsFuncSeq(held[:end], func(c rune) bool { return c == '\r' || c == '\n' }) {
		l.sayOutput(s, line)
	}
	s.partial[entry.Stream] = bytes.Clone(held[end:min(len(held), end+maxLineBytes)])
}

func (l *progressLog) end(vertex *client.Vertex) {
	s := l.steps[vertex.Digest]
	for _, rest := range s.partial {
		l.sayOutput(s, rest)
	}
	clear(s.partial)
	took := vertex.Completed.Sub(*vertex.Started)
	if s.number > 0 && vertex.Error == "" && vertex.Completed.After(s.endedAt) && took >= slowStep {
		s.endedAt = *vertex.Completed
		l.say(s, fmt.Sprintf("DONE in %.1f s", took.Seconds()))
	}
}
