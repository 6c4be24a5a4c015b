package configfile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"

	"queqiao/pkg/cause"
	"queqiao/pkg/humanjson"
)

// Sources are the files on which a config depends: by path, the digest of each, or why it could not be read.
type Sources map[string]string

// Changed reports whether reading the config again could give another result. It costs far less than that.
func (s Sources) Changed() bool {
	for path, was := range s {
		if now, _ := copyFile(io.Discard, path); now != was {
			return true
		}
	}
	return false
}

// read returns a file as UTF-8. Messages call it by name, because its path may hold a variable.
func (s Sources) read(path, name string) ([]byte, *cause.Error) {
	var data bytes.Buffer
	state, err := copyFile(&data, path)
	if _, known := s[path]; !known { // an edit between two reads must count as a change
		s[path] = state
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, unreadable.New(name, failed.Err.Error())
	}
	if data.Len() > MaxBytes {
		return nil, tooLarge.New(MaxBytes >> 20)
	}
	text, problem := humanjson.Decode(data.Bytes())
	if problem != nil {
		return nil, inFile.New(name, problem)
	}
	return text, nil
}

// copyFile stops one byte past MaxBytes, and returns the file's entry in Sources.
func copyFile(to io.Writer, path string) (state string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return err.Error(), err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), io.LimitReader(file, MaxBytes+1)); err != nil {
		return err.Error(), err
	}
	return string(hash.Sum(nil)), nil
}
