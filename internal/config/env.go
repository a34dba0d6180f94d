package config

import (
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/viper"
)

// envName returns the variable that overrides a key: SANDGATE_LISTEN_HTTP for listen.http.
func envName(key string) string {
	return "SANDGATE_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

// applyEnvOverrides sets each single-valued key of a section from its SANDGATE_* variable, unless
// that is empty. Keys inside lists have no variable, so only the file can allow unsafe SSH options.
func applyEnvOverrides(v *viper.Viper, section keyPath, t reflect.Type) {
	names, fields := keysOf(t)
	for _, name := range names {
		at, t := section.key(name), fields[name].Type
		text := os.Getenv(envName(at.path))
		switch {
		case t.Kind() == reflect.Struct:
			applyEnvOverrides(v, at, t)
		case t.Kind() == reflect.Slice, t.Kind() == reflect.Pointer, text == "":
		default:
			at.loader.origins[at.path] = origin{name: envName(at.path)}
			if value, err := parseScalar(text, t); err != nil {
				at.errorf("must be %s, but is %q", describeType(t), text)
			} else {
				v.Set(at.path, value)
			}
		}
	}
}

func parseScalar(text string, t reflect.Type) (any, error) {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return time.ParseDuration(text)
	case t.Kind() == reflect.String:
		return text, nil
	case t.Kind() == reflect.Bool:
		return strconv.ParseBool(text)
	}
	return strconv.ParseInt(text, 10, 64)
}

// warnOfUnusedVariables warns of each variable that starts like an override, such
// as SANDGATE_LISTEN_HTP, but matches no key. Others, such as SANDGATE_URL, are left alone.
func (l *loader) warnOfUnusedVariables() {
	used := map[string]bool{}
	for _, o := range l.origins {
		used[o.name] = true
	}
	sections, _ := keysOf(reflect.TypeFor[Config]())
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		for _, section := range sections {
			if value != "" && !used[name] && strings.HasPrefix(name+"_", envName(section)+"_") {
				l.warnings = append(l.warnings, name+" is ignored: it names no single-valued key outside a list")
			}
		}
	}
}
