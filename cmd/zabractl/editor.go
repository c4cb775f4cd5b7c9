package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/peterh/liner"
)

// completionTimeout keeps Tab from hanging on a server that has gone.
const completionTimeout = time.Second

// editor reads the lines that a person types, with history and completion.
type editor struct {
	shell       *shell
	lines       *liner.State
	historyFile string // empty if the user has no cache directory
}

func (s *shell) newEditor(ctx context.Context) *editor {
	e := &editor{shell: s, lines: liner.NewLiner()}
	e.lines.SetCtrlCAborts(true)
	e.lines.SetTabCompletionStyle(liner.TabPrints)
	e.lines.SetWordCompleter(func(line string, cursor int) (string, []string, string) {
		runes := []rune(line)
		head, candidates := s.complete(ctx, string(runes[:cursor]))
		return head, candidates, string(runes[cursor:])
	})
	if dir, err := os.UserCacheDir(); err == nil {
		e.historyFile = filepath.Join(dir, "zabractl", "history")
		saved, _ := os.ReadFile(e.historyFile) // There is none the first time.
		_, _ = e.lines.ReadHistory(bytes.NewReader(saved))
	}
	return e
}

func (e *editor) readLine() (string, error) {
	a, state := e.shell.app, "closed"
	if a.client != nil {
		state = a.client.State().String()
	}
	prompt := escape(fmt.Sprintf("[zabra: %s(%s) %d] ", a.settings.server, strings.ToUpper(state), len(e.shell.history)))
	e.shell.prompt.Store(&prompt)
	defer e.shell.prompt.Store(nil)
	line, err := e.lines.Prompt(prompt)
	if errors.Is(err, liner.ErrPromptAborted) {
		return "", nil
	}
	if strings.TrimSpace(line) != "" && !holdsSecret(line) {
		e.lines.AppendHistory(line)
	}
	return line, err
}

func (e *editor) close() {
	defer e.lines.Close()
	if !e.shell.done {
		_ = e.shell.app.out.raw("\n") // after Ctrl-D
	}
	if e.historyFile == "" {
		return
	}
	var saved bytes.Buffer
	_, err := e.lines.WriteHistory(&saved)
	err = errors.Join(err, os.MkdirAll(filepath.Dir(e.historyFile), 0o700), os.WriteFile(e.historyFile, saved.Bytes(), 0o600))
	if err != nil {
		fmt.Fprintln(e.shell.app.errOut, "The history was not saved:", err)
	}
}

// complete splits what has been typed before its last word, and offers
// replacements for that word: commands at first, and then paths.
func (s *shell) complete(ctx context.Context, typed string) (head string, candidates []string) {
	start := strings.LastIndex(typed, " ") + 1
	if words := wordPattern.FindAllStringIndex(typed+`"`, -1); strings.Count(typed, `"`)%2 == 1 {
		start = words[len(words)-1][0]
	}
	head, word := typed[:start], strings.TrimPrefix(typed[start:], `"`)
	if strings.TrimSpace(head) != "" {
		return head, s.completePath(ctx, word, word != typed[start:])
	}
	for _, cmd := range s.app.rootCommand().Commands() {
		if strings.HasPrefix(cmd.Name(), word) {
			candidates = append(candidates, cmd.Name()+" ")
		}
	}
	return head, candidates
}

func (s *shell) completePath(ctx context.Context, word string, quoted bool) (candidates []string) {
	c := s.app.client
	if word == "" {
		word = "/"
	}
	if c == nil || word[0] != '/' {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	dir, prefix := path.Split(word)
	names, _, _ := c.Children(ctx, path.Clean(dir)) // A failure just offers nothing.
	for _, name := range names {
		if strings.HasPrefix(name, prefix) && escape(name) == name {
			candidates = append(candidates, dir+name)
		}
	}
	slices.Sort(candidates)
	if quoted || slices.ContainsFunc(candidates, func(p string) bool { return strings.Contains(p, " ") }) {
		for i := range candidates {
			candidates[i] = `"` + candidates[i] + `"`
		}
	}
	return candidates
}
