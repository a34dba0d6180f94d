package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A programFinder collects what is needed by the programs on PATH that are symlinks to other
// directories, or scripts whose interpreter is in one.
type programFinder struct {
	// home has no symlinks in it.
	home             string
	system, writable []string
	seen             map[string]bool
	paths            []string
}

func newProgramFinder(home string, writable []string) *programFinder {
	return &programFinder{home: resolve(home)[0], system: strings.Fields(systemPaths), writable: writable, seen: map[string]bool{}}
}

// namedProgram returns what the program at path needs, wherever it is. The user chose this one, so
// if it is a wrapper script, what that starts is added too.
func namedProgram(path, home string, writable []string) []string {
	if !filepath.IsAbs(path) {
		return nil
	}
	f := newProgramFinder(home, writable)
	f.addProgram(path)
	f.addWrapped(path)
	return f.paths
}

// execLine matches a line of shell that hands over to another program, and shellWord a word of it.
var (
	execLine  = regexp.MustCompile(`(?m)^\s*exec\s.*`)
	shellWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)
)

// maxWrapper is how much of a script is searched for what it starts.
const maxWrapper = 16 << 10

// addWrapped adds the programs and npm packages that a script's exec lines name, by an absolute path
// or from the home directory. Other arguments, such as a file of keys, are left out.
func (f *programFinder) addWrapped(script string) {
	end, _, err := followTrustedLinks(script, f.writable)
	if err != nil || withinAny(f.writable, end) {
		return
	}
	text := scriptHead(end, maxWrapper)
	expand := strings.NewReplacer(`"`, "", "'", "", "${HOME}", f.home, "$HOME", f.home, "~/", f.home+"/")
	for _, word := range shellWord.FindAllString(strings.Join(execLine.FindAllString(text, -1), "\n"), -1) {
		path := expand.Replace(word)
		if !filepath.IsAbs(path) || f.seen[path] {
			continue
		}
		f.addProgram(path)
		if before, _, found := strings.Cut(filepath.Clean(path), "/node_modules/"); found {
			f.paths = append(f.paths, before+"/node_modules")
		}
	}
}

// scriptHead returns up to size bytes that follow a script's #!, or "" if path is no script.
func scriptHead(path string, size int) string {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	head := make([]byte, size)
	n, _ := file.Read(head)
	if text, isScript := strings.CutPrefix(string(head[:n]), "#!"); isScript {
		return text
	}
	return ""
}

// linkedPrograms returns what the programs in dirs need from elsewhere. It follows nothing that is
// in a writable directory, where a command could have put it.
func linkedPrograms(dirs []string, home string, writable []string) []string {
	f := newProgramFinder(home, writable)
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		end, _, err := followTrustedLinks(dir, writable)
		if err != nil || withinAny(writable, end) || f.seen[end] {
			continue
		}
		f.seen[end] = true
		entries, _ := os.ReadDir(end) // Commands cannot list it either.
		for _, entry := range entries {
			if path := filepath.Join(end, entry.Name()); entry.Type() == fs.ModeSymlink {
				f.addProgram(path)
			} else if entry.Type().IsRegular() && !withinAny(f.system, end) {
				f.addInterpreter(path)
			}
		}
	}
	return f.paths
}

// addProgram adds an executable file, the links that lead to it, and its installation.
func (f *programFinder) addProgram(path string) {
	if f.seen[path] {
		return
	}
	f.seen[path] = true
	end, links, err := followTrustedLinks(path, f.writable)
	outside := func(l symlink) bool { return !withinAny(f.system, l.Path) }
	if err != nil || withinAny(f.system, end) && !slices.ContainsFunc(links, outside) {
		return
	}
	if info, err := os.Stat(end); err != nil || !info.Mode().IsRegular() || unix.Access(end, unix.X_OK) != nil {
		return
	}
	f.paths = append(f.paths, path)
	if !withinAny(f.system, end) && !withinAny(f.writable, end) {
		f.paths = append(f.paths, f.installation(end)...)
		f.addInterpreter(end)
	}
}

// addInterpreter adds the program that a script's #! line names.
func (f *programFinder) addInterpreter(script string) {
	line, _, _ := strings.Cut(scriptHead(script, 256), "\n") // The kernel reads no more.
	if words := strings.Fields(line); len(words) > 0 && filepath.IsAbs(words[0]) {
		f.addEnvironment(filepath.Dir(filepath.Dir(words[0])))
		f.addProgram(words[0])
	}
}

// addEnvironment adds dir, and the Python that it was made from, if it is a virtual environment.
func (f *programFinder) addEnvironment(dir string) {
	if exists(filepath.Join(dir, "pyvenv.cfg")) {
		f.paths = append(f.paths, dir)
		f.addProgram(filepath.Join(dir, "bin/python"))
	}
}

// installation returns the files around a program that belong to it. A program that lies among
// other things, as in ~/Downloads, gets none.
func (f *programFinder) installation(program string) []string {
	dir := filepath.Dir(program)
	if before, _, found := strings.Cut(program, "/node_modules/"); found {
		return []string{before + "/node_modules"}
	}
	if filepath.Base(dir) == "bin" {
		f.addEnvironment(filepath.Dir(dir))
		return besideSearchDir(dir, f.home)
	}
	// A directory such as t or t-1.2 is the program's own. Private and hidden files in it, such as
	// a checkout's .env, are still left out.
	name := strings.TrimSuffix(filepath.Base(program), filepath.Ext(program))
	if rest, found := strings.CutPrefix(filepath.Base(dir), name); name == "" || dir == f.home || !found || !versionSuffix.MatchString(rest) {
		return nil
	}
	var paths []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && entry.Name()[0] != '.' && entry.Type()&^fs.ModeDir == 0 && info.Mode()&unix.S_IROTH != 0 {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// versionSuffix matches what may follow a program's name in the name of its directory.
var versionSuffix = regexp.MustCompile(`^$|^([-_.].*)?\d`)

// MayChange reports whether commands that can write to the given directories could change what is
// at path, or where it leads.
func MayChange(writable []string, path string) bool {
	writable = resolve(writable...)
	end, _, err := followTrustedLinks(path, writable)
	return err != nil || withinAny(writable, end)
}
