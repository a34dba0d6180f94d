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

// override applies the variables of a section's scalars. Lists have none, which
// keeps allow_unsafe_ssh_options in the file. An empty variable is an unset one.
func override(v *viper.Viper, section place, t reflect.Type) {
	names, fields := keysOf(t)
	for _, name := range names {
		at, t := section.key(name), fields[name].Type
		text := os.Getenv(envName(at.path))
		switch {
		case t.Kind() == reflect.Struct:
			override(v, at, t)
		case t.Kind() == reflect.Slice, t.Kind() == reflect.Pointer, text == "":
		default:
			at.load.origins[at.path] = origin{name: envName(at.path)}
			if value, err := parseScalar(text, t); err != nil {
				at.fail("must be %s, but is %q", describeType(t), text)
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

// warnOfUnusedVariables names those that look like overrides but are none.
// Others, such as SANDGATE_URL, are not settings and are left alone.
func (l *load) warnOfUnusedVariables() {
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
