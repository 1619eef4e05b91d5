package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"sluice/handlers/scoring/rules"
)

// ReadRules reads and checks a rules file. Its error names the file and each bad line.
func ReadRules(path string) ([]byte, *rules.Set, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	set, err := rules.Parse(source)
	if err != nil {
		return nil, nil, fmt.Errorf("%s:\n%w", path, err)
	}
	return source, set, nil
}

// ReadSecret is os.ReadFile without the path in its error: the secret itself
// may have been put where its path belongs.
func ReadSecret(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read the file: %w", cause.Err)
	}
	return content, err
}
