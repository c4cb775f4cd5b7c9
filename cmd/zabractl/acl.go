package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/wire"
)

const permLetters = "cdrwa"

var permOfLetter = [len(permLetters)]wire.Perm{wire.PermCreate, wire.PermDelete, wire.PermRead, wire.PermWrite, wire.PermAdmin}

// parseACL reads scheme:id:perms[,...]. An id may hold colons.
func parseACL(text string) (acl []client.ACL, err error) {
	for i, item := range strings.Split(text, ",") {
		item = strings.TrimSpace(item)
		first, last := strings.Index(item, ":"), strings.LastIndex(item, ":")
		if first == last {
			return nil, usagef("ACL entry %d is not scheme:id:permissions", i+1)
		}
		entry := client.ACL{Scheme: item[:first], ID: item[first+1 : last]}
		for _, letter := range strings.ToLower(item[last+1:]) {
			at := strings.IndexRune(permLetters, letter)
			if at < 0 {
				return nil, usagef("ACL entry %d has the permission %q, which is none of %s", i+1, letter, permLetters)
			}
			entry.Perms |= permOfLetter[at]
		}
		acl = append(acl, entry)
	}
	return acl, nil
}

func permText(perms wire.Perm) (text string) {
	for i, perm := range permOfLetter {
		if perms&perm != 0 {
			text += permLetters[i : i+1]
		}
	}
	return text
}

type aclJSON struct {
	Scheme string `json:"scheme"`
	ID     string `json:"id"`
	Perms  string `json:"perms"`
}

func (a *app) getACLCommand() *cobra.Command {
	var withStat bool
	cmd := a.sessionCommand("getAcl [-s] path", "Print a node's access control list", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			acl, stat, err := c.ACL(ctx, args[0])
			if err != nil {
				return err
			}
			entries, text := []aclJSON{}, []string{}
			for _, entry := range acl {
				entries = append(entries, aclJSON{entry.Scheme, entry.ID, permText(entry.Perms)})
				text = append(text, fmt.Sprintf("'%s,'%s\n: %s", entry.Scheme, entry.ID, permText(entry.Perms)))
			}
			a.print(struct {
				nodeJSON
				ACL []aclJSON `json:"acl"`
			}{newNodeJSON(args[0], stat), entries}, lines(text)+statText(stat, withStat))
			return nil
		})
	statFlag(cmd, &withStat)
	return cmd
}

func (a *app) setACLCommand() *cobra.Command {
	var (
		withStat, recursive bool
		version             int32
	)
	cmd := a.sessionCommand("setAcl [-s] [-v version] [-R] path acl", "Replace a node's access control list", 2, 2,
		func(ctx context.Context, c *client.Client, args []string) error {
			acl, err := parseACL(args[1])
			if err == nil && recursive {
				err = setACLBelow(ctx, c, client.SetACLOp{Path: args[0], ACL: acl, Version: version})
			}
			if err != nil {
				return err
			}
			stat, err := c.SetACL(ctx, args[0], acl, version)
			if err == nil {
				a.print(newNodeJSON(args[0], stat), statText(stat, withStat))
			}
			return err
		})
	statFlag(cmd, &withStat)
	versionFlag(cmd, &version)
	cmd.Flags().BoolVarP(&recursive, "recursive", "R", false, "set it on the whole subtree")
	return cmd
}

// setACLBelow lists everything first, because the new ACL may forbid listing.
func setACLBelow(ctx context.Context, c *client.Client, op client.SetACLOp) error {
	root, err := readTree(ctx, c, op.Path, treeOptions{})
	if err != nil {
		return err
	}
	if err := root.firstDenial(); err != nil {
		return err
	}
	if op.Version != client.AnyVersion && op.Version != root.stat.Aversion {
		return &client.Error{Op: wire.OpSetACL, Path: op.Path, Err: client.ErrBadVersion}
	}
	set := func(path string) client.Op {
		return client.SetACLOp{Path: path, ACL: op.ACL, Version: client.AnyVersion}
	}
	return pipeline(ctx, c, root.paths()[1:], set, func(_ string, r client.Result) error { return unlessMissing(r.Err) })
}

func (a *app) addAuthCommand() *cobra.Command {
	cmd := a.sessionCommand("addauth scheme credentials", "Add an identity to this session", 2, 2,
		func(ctx context.Context, c *client.Client, args []string) error {
			return c.AddAuth(ctx, client.Credential{Scheme: args[0], Secret: args[1]})
		})
	cmd.Flags().SetInterspersed(false) // A secret may begin with a dash.
	return cmd
}

func (a *app) whoAmICommand() *cobra.Command {
	return a.sessionCommand("whoami", "List this session's identities", 0, 0,
		func(ctx context.Context, c *client.Client, _ []string) error {
			identities, err := c.WhoAmI(ctx)
			if err != nil {
				return err
			}
			slices.SortStableFunc(identities, func(a, b client.Identity) int { return strings.Compare(a.Scheme, b.Scheme) })
			entries, text := []map[string]string{}, []string{"Auth scheme: User"}
			for _, identity := range identities {
				entries = append(entries, map[string]string{"scheme": identity.Scheme, "user": identity.User})
				text = append(text, identity.Scheme+": "+identity.User)
			}
			a.print(map[string]any{"identities": entries}, lines(text))
			return nil
		})
}
