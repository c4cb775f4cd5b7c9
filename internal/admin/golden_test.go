package admin

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

func TestQuestionsAndAnswersKeepTheirJSON(t *testing.T) {
	expectEachLineKept[question](t, "testdata/questions.jsonl")
	expectEachLineKept[answer](t, "testdata/answers.jsonl")
	expectEachLineKept[question](t, "testdata/console-questions.jsonl")
	expectEachLineKept[answer](t, "testdata/console-answers.jsonl")
}

func expectEachLineKept[T any](t *testing.T, file string) {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(text) {
		var value T
		err := json.Unmarshal(line, &value)
		if again, _ := json.Marshal(value); err != nil || !bytes.Equal(again, bytes.TrimSpace(line)) {
			t.Errorf("%s:\n%s became\n%s, %v", file, line, again, err)
		}
	}
}
