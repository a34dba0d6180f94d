package rig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// contentBlocks is content that may be written as one string, or as a list of blocks.
type contentBlocks []contentBlock

type contentBlock struct {
	Type, Text string
	Content    contentBlocks
}

func (c *contentBlocks) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = contentBlocks{{Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]contentBlock)(c))
}

func (c contentBlocks) text() string {
	var text strings.Builder
	for _, block := range c {
		text.WriteString(block.Text)
	}
	return text.String()
}

// A namedTool is a tool, or a namespace that holds some.
type namedTool struct {
	Name  string
	Tools []namedTool
}

func toolNames(tools []namedTool) (names []string) {
	for _, tool := range tools {
		names = append(append(names, tool.Name), toolNames(tool.Tools)...)
	}
	return names
}

func readAnthropic(_ *http.Request, body []byte) (conversation, error) {
	var request struct {
		Stream   bool
		Tools    []namedTool
		Messages []struct{ Content contentBlocks }
	}
	err := json.Unmarshal(body, &request)
	c := conversation{stream: request.Stream, tools: toolNames(request.Tools)}
	for _, message := range request.Messages {
		for _, block := range message.Content {
			if block.Type == "tool_result" {
				c.results = append(c.results, block.Content.text())
			}
		}
	}
	return c, err
}

func replyAnthropic(turn modelTurn) (whole string, events []string) {
	const message = `{"id":"msg_%s","type":"message","role":"assistant","model":"scripted","content":[%s],"stop_reason":%s,"usage":{"input_tokens":1,"output_tokens":1}}`
	stop, empty := `"end_turn"`, `{"type":"text","text":""}`
	block := fmt.Sprintf(`{"type":"text","text":%s}`, jsonString(turn.text))
	delta := fmt.Sprintf(`{"type":"text_delta","text":%s}`, jsonString(turn.text))
	if turn.tool != "" {
		const call = `{"type":"tool_use","id":%q,"name":%q,"input":%s}`
		stop, empty = `"tool_use"`, fmt.Sprintf(call, turn.id, turn.tool, "{}")
		block = fmt.Sprintf(call, turn.id, turn.tool, turn.input)
		delta = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, jsonString(turn.input))
	}
	return fmt.Sprintf(message, turn.id, block, stop), []string{
		`{"type":"message_start","message":` + fmt.Sprintf(message, turn.id, "", "null") + `}`,
		`{"type":"content_block_start","index":0,"content_block":` + empty + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":` + stop + `},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
}

func readResponses(_ *http.Request, body []byte) (conversation, error) {
	var request struct {
		Stream bool
		Tools  []namedTool
		Input  []struct {
			Type   string
			Output contentBlocks
			Tools  []namedTool
		}
	}
	err := json.Unmarshal(body, &request)
	c := conversation{stream: request.Stream, tools: toolNames(request.Tools)}
	for _, item := range request.Input {
		c.tools = append(c.tools, toolNames(item.Tools)...)
		if strings.HasSuffix(item.Type, "_call_output") {
			c.results = append(c.results, item.Output.text())
		}
	}
	return c, err
}

func replyResponses(turn modelTurn) (whole string, events []string) {
	const response = `{"id":"resp_%s","object":"response","status":%q,"output":[%s],"usage":{"input_tokens":1,"output_tokens":1,"total_tokens":2}}`
	item := fmt.Sprintf(`{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":%s,"annotations":[]}]}`, jsonString(turn.text))
	if turn.tool == codexTool {
		item = fmt.Sprintf(`{"type":"custom_tool_call","call_id":%q,"name":%q,"input":%s}`, turn.id, turn.tool, jsonString(turn.input))
	} else if turn.tool != "" {
		item = fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":%q,"arguments":%s}`, turn.id, turn.tool, jsonString(turn.input))
	}
	whole = fmt.Sprintf(response, turn.id, "completed", item)
	return whole, []string{
		`{"type":"response.created","response":` + fmt.Sprintf(response, turn.id, "in_progress", "") + `}`,
		`{"type":"response.output_item.added","output_index":0,"item":` + item + `}`,
		`{"type":"response.output_item.done","output_index":0,"item":` + item + `}`,
		`{"type":"response.completed","response":` + whole + `}`,
	}
}

func readChat(_ *http.Request, body []byte) (conversation, error) {
	var request struct {
		Stream   bool
		Tools    []struct{ Function namedTool }
		Messages []struct {
			Role    string
			Content contentBlocks
		}
	}
	err := json.Unmarshal(body, &request)
	c := conversation{stream: request.Stream}
	for _, tool := range request.Tools {
		c.tools = append(c.tools, tool.Function.Name)
	}
	for _, message := range request.Messages {
		if message.Role == "tool" {
			c.results = append(c.results, message.Content.text())
		}
	}
	return c, err
}

func replyChat(turn modelTurn) (whole string, events []string) {
	const completion = `{"id":"chat_%s","object":%q,"model":"scripted","choices":[{"index":0,%q:%s,"finish_reason":%q}]}`
	stop, message := "stop", fmt.Sprintf(`{"role":"assistant","content":%s}`, jsonString(turn.text))
	if turn.tool != "" {
		stop = "tool_calls"
		message = fmt.Sprintf(`{"role":"assistant","tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}]}`,
			turn.id, turn.tool, jsonString(turn.input))
	}
	return fmt.Sprintf(completion, turn.id, "chat.completion", "message", message, stop),
		[]string{fmt.Sprintf(completion, turn.id, "chat.completion.chunk", "delta", message, stop), "[DONE]"}
}

func readGemini(r *http.Request, body []byte) (conversation, error) {
	var request struct {
		Tools    []struct{ FunctionDeclarations []namedTool }
		Contents []struct {
			Parts []struct {
				FunctionResponse *struct {
					Response struct{ Output, Error string }
				}
			}
		}
	}
	err := json.Unmarshal(body, &request)
	c := conversation{stream: strings.HasSuffix(r.URL.Path, ":streamGenerateContent")}
	for _, tool := range request.Tools {
		c.tools = append(c.tools, toolNames(tool.FunctionDeclarations)...)
	}
	for _, content := range request.Contents {
		for _, part := range content.Parts {
			if result := part.FunctionResponse; result != nil {
				c.results = append(c.results, result.Response.Output+result.Response.Error)
			}
		}
	}
	return c, err
}

func replyGemini(turn modelTurn) (whole string, events []string) {
	part := fmt.Sprintf(`{"text":%s}`, jsonString(turn.text))
	if turn.tool != "" {
		part = fmt.Sprintf(`{"functionCall":{"id":%q,"name":%q,"args":%s}}`, turn.id, turn.tool, turn.input)
	}
	whole = `{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}],` +
		`"usageMetadata":{"promptTokenCount":1,"candidatesTokenCount":1,"totalTokenCount":2}}`
	return whole, []string{whole}
}
