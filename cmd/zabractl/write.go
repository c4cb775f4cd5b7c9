package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/wire"
)

const maxTTLMillis = 1<<40 - 1

func versionFlag(cmd *cobra.Command, value *int32) {
	cmd.Flags().Int32VarP(value, "version", "v", client.AnyVersion, "act only if the node has this `version`")
}

func base64Flag(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVarP(value, "base64", "b", false, "the data is in base64")
}

// data turns an argument into a node's data. A dash stands for stdin, except in the shell.
func (a *app) data(ctx context.Context, arg string, isBase64 bool) ([]byte, error) {
	data := []byte(arg)
	if arg == "-" && a.shell == nil {
		limit := 2 * int64(a.maxRequestSize) // The client applies the exact limit. This leaves room for base64.
		var err error
		if data, err = readAll(ctx, io.LimitReader(a.in, limit+1)); err != nil {
			return nil, fmt.Errorf("read stdin: %w", err)
		}
		if int64(len(data)) > limit {
			return nil, usagef("the data is longer than jute.maxbuffer, which is %d bytes", a.maxRequestSize)
		}
	}
	if !isBase64 {
		return data, nil
	}
	data, err := base64.StdEncoding.DecodeString(string(data))
	if err != nil {
		return nil, usageError{err}
	}
	return data, nil
}

// readAll gives up when ctx ends, though the read itself cannot be interrupted.
func readAll(ctx context.Context, in io.Reader) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(in)
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type createFlags struct {
	sequential, ephemeral, container, base64, parents bool
	ttlMillis                                         int64
}

func (f createFlags) mode() client.Mode {
	switch {
	case f.container:
		return client.Container
	case f.ephemeral && f.sequential:
		return client.EphemeralSequential
	case f.ephemeral:
		return client.Ephemeral
	case f.sequential:
		return client.Sequential
	}
	return client.Persistent
}

func (a *app) createCommand() *cobra.Command {
	var (
		flags createFlags
		cmd   *cobra.Command
	)
	cmd = a.sessionCommand("create [-p] [-s] [-e] [-c] [-t ttl] [-b] path [data|-] [acl]", "Create a node", 1, 3,
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			if cmd.Flags().Changed("ttl") && (flags.ttlMillis < 1 || flags.ttlMillis > maxTTLMillis) {
				return usagef("the TTL must be from 1 to %d ms", int64(maxTTLMillis))
			}
			op := client.CreateOp{Path: args[0], Mode: flags.mode(), TTL: time.Duration(flags.ttlMillis) * time.Millisecond}
			if len(args) > 1 {
				op.Data, err = a.data(ctx, args[1], flags.base64)
			}
			if len(args) > 2 && err == nil {
				op.ACL, err = parseACL(args[2])
			}
			if err != nil {
				return err
			}
			var r client.Result
			if flags.parents {
				r, err = c.CreateAll(ctx, op)
			} else {
				r, err = c.Do(ctx, op)
			}
			if errors.Is(err, wire.ErrUnimplemented) && op.TTL != 0 {
				return fmt.Errorf("%w: TTL nodes need extendedTypesEnabled=true", err)
			}
			if err == nil {
				a.confirmations().print(a.settings.json, newNodeJSON(r.Path, r.Stat), "Created "+r.Path+"\n")
			}
			return err
		})
	cmd.Flags().BoolVarP(&flags.parents, "parents", "p", false, "first create the missing nodes above it: persistent, empty and open to all")
	cmd.Flags().BoolVarP(&flags.sequential, "sequential", "s", false, "append a sequence number to the name")
	cmd.Flags().BoolVarP(&flags.ephemeral, "ephemeral", "e", false, "delete it when this session ends")
	cmd.Flags().BoolVarP(&flags.container, "container", "c", false, "delete it after its last child")
	cmd.Flags().Int64VarP(&flags.ttlMillis, "ttl", "t", 0, "delete it after this many `ms` without changes or children")
	base64Flag(cmd, &flags.base64)
	cmd.MarkFlagsMutuallyExclusive("ephemeral", "container", "ttl")
	cmd.MarkFlagsMutuallyExclusive("sequential", "container")
	return cmd
}

func (a *app) setCommand() *cobra.Command {
	var (
		withStat, isBase64 bool
		version            int32
	)
	cmd := a.sessionCommand("set [-s] [-v version] [-b] path data|-", "Replace a node's data", 2, 2,
		func(ctx context.Context, c *client.Client, args []string) error {
			data, err := a.data(ctx, args[1], isBase64)
			if err != nil {
				return err
			}
			stat, err := c.Set(ctx, args[0], data, version)
			if err == nil {
				a.print(newNodeJSON(args[0], stat), statText(stat, withStat))
			}
			return err
		})
	statFlag(cmd, &withStat)
	versionFlag(cmd, &version)
	base64Flag(cmd, &isBase64)
	return cmd
}

func (a *app) deleteCommand() *cobra.Command {
	var version int32
	cmd := a.sessionCommand("delete [-v version] path", "Delete a node that has no children", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			err := c.Delete(ctx, args[0], version)
			if err == nil {
				a.print(pathJSON{args[0]}, "")
			}
			return err
		})
	versionFlag(cmd, &version)
	return cmd
}
