// Gives each snapshot a seal (see seal.go), and checks it when a build first uses that snapshot.
// The cost of checking therefore follows the size of the image, not the size of the cache.

package main

import (
	"context"
	"strings"
	"sync"

	"github.com/containerd/containerd/v2/core/mount"
	"github.com/containerd/containerd/v2/core/snapshots"
	"github.com/containerd/errdefs"
)

const (
	folderLabel = "unikiln/folder"
	sealLabel   = "unikiln/seal"
)

type sealedSnapshotter struct {
	snapshots.Snapshotter

	mutex sync.Mutex
	// checked holds the keys of the snapshots that this build has checked or made.
	checked map[string]bool
	damaged bool
}

func newSealedSnapshotter() *sealedSnapshotter {
	return &sealedSnapshotter{checked: map[string]bool{}}
}

func (s *sealedSnapshotter) isDamaged() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.damaged
}

// check covers a snapshot and its ancestors. It breaks the seal of one that can be written to.
func (s *sealedSnapshotter) check(ctx context.Context, key string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for key != "" && !s.checked[key] && !s.damaged {
		info, err := s.Stat(ctx, key)
		if err != nil {
			return err
		}
		if seal := info.Labels[sealLabel]; seal != "" {
			found, err := fingerprint(info.Labels[folderLabel], "")
			s.damaged = err != nil || found != seal
		}
		if info.Kind == snapshots.KindActive && !s.damaged {
			if _, err := s.Update(ctx, snapshots.Info{Name: key}, "labels."+sealLabel); err != nil {
				return err
			}
		}
		s.checked[key] = true
		key = info.Parent
	}
	if s.damaged {
		return errDamaged
	}
	return nil
}

// sealOf gives the labels for an active snapshot, whose own files are in an overlay's upper folder or a bind mount.
func (s *sealedSnapshotter) sealOf(ctx context.Context, key string) (map[string]string, error) {
	mounts, err := s.Snapshotter.Mounts(ctx, key)
	if err != nil {
		return nil, err
	}
	folder := mounts[0].Source
	for _, option := range mounts[0].Options {
		if upper, isUpper := strings.CutPrefix(option, "upperdir="); isUpper {
			folder = upper
		}
	}
	seal, err := fingerprint(folder, "")
	return map[string]string{folderLabel: folder, sealLabel: seal}, err
}

// sealActive seals what stays writable between builds: cache mounts, and the last step of each stage.
func (s *sealedSnapshotter) sealActive(ctx context.Context) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for key := range s.checked {
		info, err := s.Stat(ctx, key)
		if errdefs.IsNotFound(err) || (err == nil && info.Kind != snapshots.KindActive) {
			continue
		}
		if err == nil {
			info.Labels, err = s.sealOf(ctx, key)
		}
		if err == nil {
			_, err = s.Update(ctx, info, "labels."+folderLabel, "labels."+sealLabel)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sealedSnapshotter) Mounts(ctx context.Context, key string) ([]mount.Mount, error) {
	if err := s.check(ctx, key); err != nil {
		return nil, err
	}
	return s.Snapshotter.Mounts(ctx, key)
}

func (s *sealedSnapshotter) View(ctx context.Context, key, parent string, options ...snapshots.Opt) ([]mount.Mount, error) {
	if err := s.check(ctx, parent); err != nil {
		return nil, err
	}
	return s.Snapshotter.View(ctx, key, parent, options...)
}

func (s *sealedSnapshotter) Prepare(ctx context.Context, key, parent string, options ...snapshots.Opt) ([]mount.Mount, error) {
	if err := s.check(ctx, parent); err != nil {
		return nil, err
	}
	return s.Snapshotter.Prepare(ctx, key, parent, options...)
}

func (s *sealedSnapshotter) Commit(ctx context.Context, name, key string, options ...snapshots.Opt) error {
	if err := s.check(ctx, key); err != nil {
		return err
	}
	labels, err := s.sealOf(ctx, key)
	if err != nil {
		return err
	}
	if err := s.Snapshotter.Commit(ctx, name, key, append(options, snapshots.WithLabels(labels))...); err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.checked[name] = true
	return nil
}
