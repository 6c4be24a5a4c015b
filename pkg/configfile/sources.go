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

// Sources are the files on which a config depends: the digest of each by its path, or nil if it could not be read.
type Sources map[string][]byte

// Changed reports whether reading the config again could give another result. It costs far less than that.
func (s Sources) Changed() bool {
	for path, was := range s {
		if now, _ := copyFile(io.Discard, path); !bytes.Equal(now, was) {
			return true
		}
	}
	return false
}

// read returns a file as UTF-8. Messages call it by name, because its path may hold a variable.
func (s Sources) read(path, name string) ([]byte, *cause.Error) {
	var data bytes.Buffer
	digest, err := copyFile(&data, path)
	if _, known := s[path]; !known { // an edit between two reads must count as a change
		s[path] = digest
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

// copyFile stops one byte past MaxBytes.
func copyFile(to io.Writer, path string) (digest []byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), io.LimitReader(file, MaxBytes+1)); err != nil {
		return nil, err
	}
	return hash.Sum(nil), nil
}
