package main

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestKeyRows(t *testing.T) {
	type Config struct {
		Host  string `mapstructure:"host"`
		Port  int    `mapstructure:"port"`
		Hooks []struct {
			Wait time.Duration `mapstructure:"wait"`
		} `mapstructure:"hooks"`
		Idle time.Duration `mapstructure:"idle"`
	}
	comments := map[string]string{
		"Config.Host": "Host is the\nserver. It is required.\n\nThis is for programmers.\n",
		"Config.Port": "Port is its port. The default is ssh_config's.\n",
		".Wait":       "Wait bounds a post.\n",
		"Config.Idle": "Idle bounds a pause.\n",
	}
	w := keyWalker{comments, map[string]table{}}
	noComments := keyWalker{nil, map[string]table{}}
	sample := reflect.ValueOf(Config{Idle: 90 * time.Minute})
	if err := w.walk(sample, "", ""); err != nil {
		t.Fatal(err)
	}
	want := [][]string{
		{"`host`", "required", "The server."},
		{"`port`", "ssh_config's", "Its port."},
		{"`hooks[].wait`", "none", "Bounds a post."},
		{"`idle`", "`1h30m`", "Bounds a pause."},
	}
	if got := w.tables["keys-gateway"].rows; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if err := noComments.walk(sample, "", ""); err == nil || !strings.Contains(err.Error(), "config.Config.Host") {
		t.Errorf("a key with no comment gave the error %v", err)
	}
}
