package jvmflags

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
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
	mu         sync.Mutex // a pipeline runs its parts side by side
	programs   []*syntax.File
	ranCommand bool
	err        error
	output     bytes.Buffer
}

// evaluate returns the value of each of the variables.
func evaluate(files []string, getenv func(string) string) ([]string, error) {
	dir, err := filepath.Abs(filepath.Dir(files[len(files)-1]))
	if err != nil {
		return nil, err
	}
	preset := map[string]string{"ZOOCFGDIR": dir, "ZOOBINDIR": filepath.Join(dir, "..", "bin"), "ZOOKEEPER_PREFIX": filepath.Dir(dir)}
	s := new(shell)
	runner, err := interp.New(
		interp.Env(expand.FuncEnviron(func(name string) string {
			if value := getenv(name); value != "" {
				return value
			}
			return preset[name]
		})),
		interp.StdIO(nil, s, io.Discard), interp.OpenHandler(s.open),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return s.skipCommand }),
	)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), patience, errors.New("it does not end"))
	defer cancel()
	for _, file := range files {
		program, err := s.parse(file)
		if err != nil {
			return nil, err
		}
		_ = runner.Run(ctx, program) // The scripts ignore its status too.
		if runner.Exited() {
			s.fail(errors.New("it exits"))
		}
		if err := errors.Join(context.Cause(ctx), s.err); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	if name := s.conditionalFlag(); s.ranCommand && name != "" {
		return nil, undecidable(files, name)
	}
	return s.values(ctx, runner)
}

func (s *shell) values(ctx context.Context, runner *interp.Runner) ([]string, error) {
	report, err := syntax.NewParser().Parse(strings.NewReader(`printf '%s\0' "${`+strings.Join(variables, `-}" "${`)+`-}"`), "")
	if err != nil {
		return nil, err
	}
	s.output.Reset()
	if err := runner.Run(ctx, report); err != nil {
		return nil, err
	}
	values := strings.Split(s.output.String(), "\x00")
	if len(values) != len(variables)+1 {
		return nil, errors.New("a shell file redirects its own output")
	}
	return values[:len(variables)], nil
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

func (s *shell) parse(path string) (*syntax.File, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	program, err := syntax.NewParser().Parse(bytes.NewReader(text), path)
	if invalid, ok := errors.AsType[syntax.ParseError](err); ok { // Its text may quote a password.
		return nil, fmt.Errorf("%s: line %d is not valid shell", path, invalid.Pos.Line())
	}
	if err == nil {
		s.mu.Lock()
		s.programs = append(s.programs, program)
		s.mu.Unlock()
	}
	return program, err
}

func (s *shell) skipCommand(ctx context.Context, _ []string) error {
	s.mu.Lock()
	s.ranCommand = true
	s.mu.Unlock()
	_, _ = io.WriteString(interp.HandlerCtx(ctx).Stdout, unknown) // A pipe may be closed.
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
	if err != nil {
		s.fail(err)
		return nil, err
	}
	_, _ = s.parse(path) // It need not be shell. If it is, its conditions count.
	return copied{bytes.NewBuffer(text)}, nil
}

// conditionalFlag names a variable that is set under a condition, and is one of the
// flags or goes into another variable. A command that was skipped may decide that condition.
func (s *shell) conditionalFlag() string {
	used, conditional := slices.Clone(variables), []string{}
	for _, program := range s.programs {
		syntax.Walk(program, func(node syntax.Node) bool {
			switch node.(type) {
			case *syntax.Assign:
				eachOf(node, func(p *syntax.ParamExp) { used = append(used, p.Param.Value) })
			case *syntax.IfClause, *syntax.CaseClause, *syntax.WhileClause, *syntax.ForClause, *syntax.BinaryCmd, *syntax.FuncDecl:
				eachOf(node, func(a *syntax.Assign) {
					if a.Name != nil && !a.Naked {
						conditional = append(conditional, a.Name.Value)
					}
				})
				eachOf(node, func(call *syntax.CallExpr) {
					if len(call.Args) > 0 && slices.Contains([]string{".", "source", "eval"}, call.Args[0].Lit()) {
						conditional = append(conditional, "JVMFLAGS")
					}
				})
			}
			return true
		})
	}
	if i := slices.IndexFunc(conditional, func(name string) bool { return slices.Contains(used, name) }); i >= 0 {
		return conditional[i]
	}
	return ""
}

func eachOf[T syntax.Node](root syntax.Node, visit func(T)) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if found, ok := node.(T); ok {
			visit(found)
		}
		return true
	})
}
