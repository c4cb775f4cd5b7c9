package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/wire"
)

// exitCode tells a script what went wrong. docs/zabractl.md lists the values.
type exitCode int

const (
	exitOK exitCode = iota
	exitFailure
	exitUsage
	exitNoNode
	exitNoServer
	exitNodeExists
	exitBadVersion
	exitNotEmpty
	exitDenied
	exitOutcomeUnknown
	exitUnknownCommand exitCode = 127
	exitInterrupted    exitCode = 130
)

var errUnknownCommand = errors.New("unknown command")

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// reported stands for a failure that has been printed already.
type reported exitCode

func (r reported) Error() string { return fmt.Sprint("exit status ", int(r)) }

// outcomes is searched in order. The headings are zkCli's, which scripts look for.
var outcomes = []struct {
	err     error
	code    exitCode
	heading string
}{
	{client.ErrOutcomeUnknown, exitOutcomeUnknown, ""},
	{context.Canceled, exitInterrupted, ""},
	{errUnknownCommand, exitUnknownCommand, ""},
	{client.ErrNoServer, exitNoServer, ""},
	{client.ErrConnectionLost, exitNoServer, ""},
	{client.ErrSessionExpired, exitNoServer, ""},
	{client.ErrAuthFailed, exitDenied, ""},
	{client.ErrNoAuth, exitDenied, "Insufficient permission : "},
	{client.ErrNoNode, exitNoNode, "Node does not exist: "},
	{client.ErrNodeExists, exitNodeExists, "Node already exists: "},
	{client.ErrNotEmpty, exitNotEmpty, "Node not empty: "},
	{client.ErrBadVersion, exitBadVersion, "version No is not valid : "},
	{client.ErrBadArguments, exitUsage, "Arguments are not valid : "},
	{wire.ErrNoChildrenForEphemerals, exitFailure, "Ephemerals cannot have children: "},
	{wire.ErrInvalidACL, exitFailure, "Acl is not valid : "},
	{wire.ErrQuotaExceeded, exitFailure, "Quota has exceeded : "},
	{wire.ErrSystem, exitFailure, "System error; a server's memory or disk may be full, see the leader's log : "},
}

type errorJSON struct {
	Error    string   `json:"error"`
	Path     string   `json:"path,omitempty"`
	ExitCode exitCode `json:"exitCode"`
}

// report prints err, if there is one, and returns its exit code.
func (a *app) report(err error) exitCode {
	if err == nil {
		return exitOK
	}
	if code, ok := errors.AsType[reported](err); ok {
		return exitCode(code)
	}
	described := describe(err)
	a.errOut.print(a.settings.json, described, described.Error+"\n")
	return described.ExitCode
}

func describe(err error) errorJSON {
	described := errorJSON{Error: err.Error(), ExitCode: exitFailure}
	if _, ok := errors.AsType[usageError](err); ok {
		described.ExitCode = exitUsage
	}
	refused := false
	if failure, ok := errors.AsType[*client.Error](err); ok {
		described.Path = failure.Path
		refused = failure.Path != "" && errors.Unwrap(failure.Err) == nil // There is no detail to lose.
	}
	for _, outcome := range outcomes {
		if errors.Is(err, outcome.err) {
			if described.ExitCode = outcome.code; refused && outcome.heading != "" {
				described.Error = outcome.heading + described.Path
			}
			break
		}
	}
	return described
}
