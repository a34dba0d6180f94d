package sshopts

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode"
)

// CheckDestination accepts "host" or "user@host", where host is a name, an
// address or an ssh_config alias. It refuses a host or user that ssh could
// take for a flag, or that holds characters with a meaning to a shell.
func CheckDestination(dest string) error {
	at := strings.LastIndexByte(dest, '@')
	err := checkHost(dest[at+1:])
	if at >= 0 {
		err = cmp.Or(checkUser(dest[:at]), err)
	}
	if err != nil {
		return fmt.Errorf("SSH destination %q: %w", dest, err)
	}
	return nil
}

func checkUser(user string) error { return checkWord("user", user, "._-+@") }

func checkHost(host string) error {
	if strings.Contains(host, ":") {
		if _, err := netip.ParseAddr(host); err != nil {
			return errors.New("the host holds a colon but is not a bare IPv6 address; a port has a setting of its own")
		}
		return checkWord("host", host, "._-:%")
	}
	return checkWord("host", host, "._-+")
}

func checkWord(kind, word, punctuation string) error {
	if word == "" {
		return fmt.Errorf("the %s is empty", kind)
	}
	if word[0] == '-' {
		return fmt.Errorf(`the %s starts with "-"`, kind)
	}
	for _, r := range word {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(punctuation, r) {
			return fmt.Errorf("the %s holds the character %q", kind, r)
		}
	}
	return nil
}
