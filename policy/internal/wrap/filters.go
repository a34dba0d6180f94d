package wrap

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// filter returns the output function of a program that transforms stdin. change is called
// only with known arguments and input, and reports whether it could compute the result.
func filter(change func(args []word, input string) (string, bool)) func(*program.Call) word {
	return func(c *program.Call) word {
		if c.Stdin.Has(program.PendingStdin) {
			return program.PendingStdin
		}
		if c.Stdin.Known() && program.Join(c.Args, "").Known() {
			if text, ok := change(c.Args[1:], string(c.Stdin)); ok {
				return word(text)
			}
		}
		return program.Unknown
	}
}

func reverseChars(args []word, input string) (string, bool) {
	lines := strings.Split(input, "\n")
	for i, line := range lines {
		letters := []rune(line)
		slices.Reverse(letters)
		lines[i] = string(letters)
	}
	return strings.Join(lines, "\n"), len(args) == 0
}

func reverseLines(args []word, input string) (string, bool) {
	lines := slices.Collect(strings.Lines(input))
	slices.Reverse(lines)
	return strings.Join(lines, ""), len(args) == 0
}

func decodeHex(args []word, input string) (string, bool) {
	decoded, err := hex.DecodeString(strings.Join(strings.Fields(input), ""))
	return string(decoded), err == nil && program.InList("-r-p -p-r -rp -r-ps -ps-r -r-plain", program.Join(args, ""))
}

// headOrTail computes the output of head, or of tail if last is set.
func headOrTail(last bool) func([]word, string) (string, bool) {
	return func(args []word, input string) (string, bool) {
		count := strings.TrimLeft(string(program.Join(args, "")), "-")
		if len(args) == 0 {
			count = "10"
		}
		n, err := strconv.ParseUint(strings.TrimPrefix(count, "n"), 10, 31)
		lines := slices.Collect(strings.Lines(input))
		kept := min(int(n), len(lines))
		if last {
			lines = lines[len(lines)-kept:]
		}
		return strings.Join(lines[:kept], ""), err == nil
	}
}

func translate(args []word, input string) (string, bool) {
	p := program.Flags{StopAtOperand: true}.Parse(args)
	deletes := len(p.Options) == 1 && p.Has("-d") && len(p.Operands) == 1
	if !deletes && (len(p.Options) > 0 || len(p.Operands) != 2) {
		return "", false
	}
	from, fromOK := expandTrSet(p.Operands[0])
	to, toOK := expandTrSet(p.Operands[len(p.Operands)-1])
	if !fromOK || !toOK {
		return "", false
	}
	mapping := map[rune]rune{}
	for i, letter := range from {
		if mapping[rune(letter)] = rune(to[min(i, len(to)-1)]); deletes {
			mapping[rune(letter)] = -1
		}
	}
	return strings.Map(func(letter rune) rune {
		if other, ok := mapping[letter]; ok {
			return other
		}
		return letter
	}, input), true
}

// expandTrSet expands an operand of tr.
func expandTrSet(operand word) (letters []byte, ok bool) {
	set := strings.NewReplacer("[:lower:]", "a-z", "[:upper:]", "A-Z", "[:digit:]", "0-9").Replace(string(format("%b", []word{operand})))
	if len(set) > maxInput || strings.Contains(set, "[:") || strings.Contains(set, "*]") {
		return nil, false
	}
	for i := 0; i < len(set); i++ {
		if i+2 >= len(set) || set[i+1] != '-' {
			letters = append(letters, set[i])
			continue
		}
		for letter := int(set[i]); letter <= int(set[i+2]); letter++ {
			letters = append(letters, byte(letter))
		}
		i += 2
	}
	return letters, len(letters) > 0
}
