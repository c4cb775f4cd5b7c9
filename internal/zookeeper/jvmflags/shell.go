package jvmflags

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/zabra/zabra/internal/textfile"
)

const (
	// unknown stands for the output of a command.
	unknown = "\x01"

	patience = 5 * time.Second
)

// shell interprets files, and notes what makes their result uncertain.
type shell struct {
	commandOutput string

	mu         sync.Mutex // a pipeline runs its parts side by side
	programs   []*syntax.File
	sourcing   bool // the next file to be opened is a script
	ranCommand bool
	err        error
	output     bytes.Buffer
}

// evaluate returns the value of each of the variables, if every command prints commandOutput.
func evaluate(files []string, getenv func(string) string, commandOutput string) (map[string]string, error) {
	dir, err := filepath.Abs(filepath.Dir(files[0]))
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	preset := map[string]string{ // by the scripts, or by bash
		"ZOOCFGDIR": dir, "ZOOBINDIR": filepath.Join(dir, "..", "bin"), "ZOOKEEPER_PREFIX": filepath.Dir(dir),
		"HOSTNAME": host, "OSTYPE": strings.Replace(runtime.GOOS, "linux", "linux-gnu", 1),
	}
	s := &shell{commandOutput: commandOutput}
	runner, err := interp.New(
		interp.Env(expand.FuncEnviron(func(name string) string {
			if value := getenv(name); value != "" {
				return value
			}
			return preset[name]
		})),
		interp.StdIO(nil, s, io.Discard), interp.OpenHandler(s.open), interp.CallHandler(s.noteCall),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return s.skipCommand }),
	)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), patience, errors.New("it does not end"))
	defer cancel()
	for _, file := range files {
		path, err := filepath.Abs(file)
		if err != nil {
			return nil, err
		}
		// Sourced, so that return works. The scripts ignore its status too.
		_ = runner.Run(ctx, &syntax.CallExpr{Args: []*syntax.Word{quoted("."), quoted(path)}})
		if runner.Exited() {
			s.fail(cmp.Or(context.Cause(ctx), errors.New("it exits")))
		}
		if err := cmp.Or(s.err, context.Cause(ctx)); err != nil {
			return nil, err
		}
	}
	if name := flagInDoubt(s.programs); s.ranCommand && name != "" {
		return nil, undecidable(name)
	}
	return s.values(ctx, runner)
}

func quoted(text string) *syntax.Word {
	return &syntax.Word{Parts: []syntax.WordPart{&syntax.SglQuoted{Value: text}}}
}

func (s *shell) values(ctx context.Context, runner *interp.Runner) (map[string]string, error) {
	report, err := syntax.NewParser().Parse(strings.NewReader(`printf '%s\0' "${`+strings.Join(variables, `-}" "${`)+`-}"`), "")
	if err != nil {
		return nil, err
	}
	s.output.Reset()
	if err := runner.Run(ctx, report); err != nil {
		return nil, err
	}
	printed := strings.Split(s.output.String(), "\x00")
	if len(printed) != len(variables)+1 {
		return nil, errors.New("it redirects its own output")
	}
	values := map[string]string{}
	for i, name := range variables {
		values[name] = printed[i]
	}
	return values, nil
}

// Write takes the files' standard output.
func (s *shell) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.output.Len() > textfile.MaxSize {
		s.output.Reset()
	}
	return s.output.Write(p)
}

func (s *shell) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
	}
}

func (s *shell) noteCall(_ context.Context, args []string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sourcing = args[0] == "." || args[0] == "source"
	// The interpreter lacks these, and would have them fail.
	switch lacked := args[0] == "ulimit" || args[0] == "umask"; {
	case lacked && len(args) > 1 && !strings.HasPrefix(args[len(args)-1], "-"): // It sets a limit.
		return []string{"true"}, nil
	case lacked:
		return []string{"/bin/" + args[0]}, nil // It prints one, so it is skipped as a command.
	}
	return args, nil
}

// admit refuses a script that the interpreter would pass over, misread, or make a named pipe for.
func (s *shell) admit(path string, text []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sourcing {
		return nil
	}
	s.sourcing = false
	program, err := syntax.NewParser().Parse(bytes.NewReader(text), path)
	if invalid, ok := errors.AsType[syntax.ParseError](err); ok { // Its text may quote a password.
		return fmt.Errorf("%s: line %d is not valid shell", path, invalid.Pos.Line())
	} else if err != nil {
		return err
	}
	eachOf(program, func(pipe *syntax.ProcSubst) { err = undecidable(fmt.Sprintf("%s: line %d", path, pipe.Pos().Line())) })
	eachOf(program, func(c *syntax.CmdSubst) { // The interpreter would put such a name before the file's text.
		if len(c.Stmts) == 1 && c.Stmts[0].Cmd == nil && len(c.Stmts[0].Redirs) == 1 && c.Stmts[0].Redirs[0].Word.Lit() == "" {
			err = fmt.Errorf("%s: line %d: write the name in $(<file) out, without variables or quotes", path, c.Pos().Line())
		}
	})
	s.programs = append(s.programs, program)
	return err
}

func (s *shell) skipCommand(ctx context.Context, _ []string) error {
	s.mu.Lock()
	s.ranCommand = true
	s.mu.Unlock()
	_, _ = io.WriteString(interp.HandlerCtx(ctx).Stdout, s.commandOutput) // A pipe may be closed.
	return nil
}

// copied is a file in memory, whose changes go nowhere.
type copied struct{ *bytes.Buffer }

func (copied) Close() error { return nil }

// open serves sourced files and redirections. What it cannot read may have held a setting.
func (s *shell) open(ctx context.Context, path string, flag int, _ os.FileMode) (io.ReadWriteCloser, error) {
	if flag != os.O_RDONLY {
		return copied{new(bytes.Buffer)}, nil
	}
	if strings.Contains(path, unknown) {
		s.fail(errors.New("it reads a file whose name depends on a command, and Zabra runs none"))
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(interp.HandlerCtx(ctx).Dir, path)
	}
	text, err := textfile.Read(path)
	if err == nil {
		err = s.admit(path, text)
	}
	if err != nil {
		s.fail(err)
		return nil, err
	}
	return copied{bytes.NewBuffer(text)}, nil
}
