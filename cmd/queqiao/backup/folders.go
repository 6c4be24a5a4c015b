package backup

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"queqiao/pkg/cause"
)

const (
	foldersPrefix = "folders/"
	// maxLinkBytes is Linux's longest path.
	maxLinkBytes = 4096
)

// addFolders adds the directories, files and links in dir, if it exists. It follows no link.
// Servers may be at work there, so what vanishes meanwhile is left out.
func addFolders(archive *zip.Writer, dir string) error {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." {
			err = addEntry(archive, root, name, entry)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("save %s: %w", filepath.Join(dir, name), err)
		}
		return nil
	})
}

func addEntry(archive *zip.Writer, root *os.Root, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := &zip.FileHeader{Name: foldersPrefix + name, Method: zip.Deflate, Modified: info.ModTime()}
	header.SetMode(info.Mode())
	var content io.Reader
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Name += "/"
		content = strings.NewReader("")
	case fs.ModeSymlink:
		target, err := root.Readlink(name)
		if err != nil {
			return err
		}
		content = strings.NewReader(target)
	case 0:
		file, err := readSettled(root, name)
		if err != nil {
			return err
		}
		defer file.Close()
		content = file
	default: // a socket or pipe holds nothing
		return nil
	}
	w, err := archive.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(w, content)
	}
	return err
}

func isInFolders(file *zip.File) bool { return strings.HasPrefix(file.Name, foldersPrefix) }

// unpackFolders puts a backup's folders, if it has any, in dir, which must be missing or empty. undo takes them out again.
func unpackFolders(archive *zip.Reader, dir string) (undo func(), err error) {
	if !slices.ContainsFunc(archive.File, isInFolders) {
		return func() {}, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if present, err := os.ReadDir(dir); err != nil {
		return nil, err
	} else if len(present) > 0 {
		return nil, fmt.Errorf(cause.Translate("the backup holds endpoints' folders, but %s is not empty; move it away, or choose another with --folders-dir",
			"备份中含有接入点的目录，但 %s 不是空的；请把它移走，或用 --folders-dir 换一个目录"), dir)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	undo = func() {
		unpacked, _ := os.ReadDir(dir) // what is left stops the next restore, which says so
		for _, entry := range unpacked {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
	for _, file := range archive.File {
		if !isInFolders(file) {
			continue
		}
		if err := unpackEntry(root, file); err != nil {
			undo()
			return nil, fmt.Errorf("restore %s: %w", file.Name, err)
		}
	}
	return undo, nil
}

// unpackEntry relies on root to keep every path inside it.
func unpackEntry(root *os.Root, file *zip.File) error {
	name := path.Clean(strings.TrimPrefix(file.Name, foldersPrefix))
	if file.Mode().IsDir() {
		return root.MkdirAll(name, file.Mode().Perm()|0o700)
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if file.Mode().Type() == fs.ModeSymlink {
		target, err := io.ReadAll(io.LimitReader(content, maxLinkBytes))
		if err != nil {
			return err
		}
		return root.Symlink(string(target), name)
	}
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Close(), root.Chtimes(name, file.Modified, file.Modified))
}
