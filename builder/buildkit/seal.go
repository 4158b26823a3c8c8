// Seals show whether anything but a build has changed the store, as a cleaner or a full disk may.
//
// BuildKit trusts its store, and would leave a deleted file out of an image without a word. A seal is a
// hash of the names, sizes, modes and times of a folder's files. It is broken before the folder is
// written to and made again afterwards, so an interrupted build leaves no seal, never a wrong one.

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

var errDamaged = errors.New("the build cache is damaged")

// fingerprint hashes all of a folder but the paths that match the pattern `except`.
func fingerprint(folder, except string) (string, error) {
	hash := digest.Canonical.Digester()
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if isExcepted, _ := filepath.Match(except, path); isExcepted {
			return fs.SkipDir
		}
		if entry.IsDir() {
			fmt.Fprintf(hash.Hash(), "%s\x00", path)
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			fmt.Fprintf(hash.Hash(), "%s\x00%d %d %d\x00", path, info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
		return err
	})
	return hash.Digest().String(), err
}

// storeFingerprint covers the databases and the blobs. Each snapshot has a seal of its own.
func storeFingerprint(store string) (string, error) {
	return fingerprint(store, filepath.Join(store, "*", "snapshots", "snapshots"))
}

func sealPath(store string) string { return store + ".seal" }

func sealStore(store string) error {
	seal, err := storeFingerprint(store)
	if err != nil {
		return err
	}
	return os.WriteFile(sealPath(store), []byte(seal), 0o600)
}

// unsealStore checks the store's seal and breaks it. A new store counts as sealed.
func unsealStore(store string) (wasSealed bool, err error) {
	seal, _ := os.ReadFile(sealPath(store))
	if err := os.RemoveAll(sealPath(store)); err != nil {
		return false, err
	}
	if os.Mkdir(store, 0o700) == nil {
		return true, nil
	}
	if len(seal) == 0 {
		return false, nil
	}
	if found, err := storeFingerprint(store); err != nil || found != string(seal) {
		return false, errDamaged
	}
	return true, nil
}
