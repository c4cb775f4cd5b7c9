//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/natefinch/atomic"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func holdsData(dir string) bool {
	return exists(filepath.Join(dir, "myid")) || exists(filepath.Join(dir, "version-2")) || exists(filepath.Join(dir, "zabra"))
}

// writeFile leaves no half of a file, which the next start would take for the user's own.
// Only its owner may read it.
func writeFile(path string, lines ...string) error {
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = atomic.WriteFile(path, strings.NewReader(strings.Join(lines, "\n")+"\n"))
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w: mount a volume there that user %d may write to", path, err, os.Getuid())
	}
	return nil
}

// keepsConfig says so if there is a config. As in both images, it wins over the variables.
func keepsConfig(path string) bool {
	if !exists(path) {
		return false
	}
	say("%s exists, so the ZOO_* variables do not change it", path)
	return true
}

// becomeUser gives the directories to a user, and stops being root. Any other user stays who it is.
func becomeUser(uid, gid int, dirs ...string) error {
	if os.Getuid() != 0 {
		return nil
	}
	var err error
	for _, dir := range dirs {
		if dir != "" {
			err = errors.Join(err, giveAway(dir, uid))
		}
	}
	if err == nil {
		err = errors.Join(syscall.Setgroups([]int{gid}), syscall.Setgid(gid), syscall.Setuid(uid))
	}
	if err != nil {
		return fmt.Errorf("cannot hand over to user %d: %w\nrun the container as that user, with volumes that it owns", uid, err)
	}
	return nil
}

func giveAway(dir string, uid int) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return filepath.WalkDir(dir+"/", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || ownerOf(path) == uid {
			return err
		}
		if err := os.Lchown(path, uid, -1); !errors.Is(err, syscall.EROFS) {
			return err
		}
		return nil // What is never written needs no owner.
	})
}

// ownerOf gives root for a missing file.
func ownerOf(path string) int {
	var stat syscall.Stat_t
	_ = syscall.Lstat(path, &stat)
	return int(stat.Uid)
}

// writeShared is writeFile for what root may write before another user runs the server.
func writeShared(path string, lines ...string) error {
	if err := writeFile(path, lines...); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}
