package httpapi

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"sync"
	"text/template"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/web"
)

// openAPISource is a template. The schemas that Go types define go into it as JSON, which is also YAML.
//
//go:embed openapi.yaml.tmpl
var openAPISource string

func serveOpenAPI() handler {
	describe := sync.OnceValues(describeAPI)
	return func(w http.ResponseWriter, _ *http.Request) error {
		description, err := describe()
		if err != nil {
			return fmt.Errorf("describe the routes: %w", err)
		}
		return web.WriteJSON(w, http.StatusOK, description)
	}
}

func describeAPI() (json.RawMessage, error) {
	source, err := template.New("openapi").Delims("<<", ">>").Funcs(template.FuncMap{"schema": schemaOf}).Parse(openAPISource)
	if err != nil {
		return nil, err
	}
	data := struct {
		Tools []gateway.Signature
		Types map[string]reflect.Type
	}{Types: map[string]reflect.Type{
		"SignInLink":   reflect.TypeFor[gateway.SignInLink](),
		"ReloadReport": reflect.TypeFor[gateway.ReloadReport](),
		"Sandbox":      reflect.TypeFor[gateway.Status](), "Lock": reflect.TypeFor[gateway.LockState](), "LockChange": reflect.TypeFor[gateway.LockChange](),
		"Diagnosis": reflect.TypeFor[gateway.Diagnosis](), "Entry": reflect.TypeFor[editor.Entry](), "ForwardLine": reflect.TypeFor[forwardLine](),
		"Template": reflect.TypeFor[gateway.Template](),
		"Branch":   reflect.TypeFor[gateway.Branch](), "BranchList": reflect.TypeFor[branchList](),
		"Checkpoint": reflect.TypeFor[gateway.Checkpoint](), "CheckpointList": reflect.TypeFor[checkpointList](), "CheckpointRequest": reflect.TypeFor[checkpointRequest](),
		"CheckpointDiff": reflect.TypeFor[gateway.CheckpointDiff](), "Restoration": reflect.TypeFor[gateway.Restoration](),
		"Overview": reflect.TypeFor[gateway.Overview](), "PullRequests": reflect.TypeFor[gateway.PullRequests](), "JobTail": reflect.TypeFor[gateway.JobTail](),
		"Job": reflect.TypeFor[gateway.Job](), "JobList": reflect.TypeFor[jobList](),
		"Approval": reflect.TypeFor[gateway.Approval](), "Approvals": reflect.TypeFor[approvalList](), "Answer": reflect.TypeFor[gateway.Answer](),
		"RecordPage": reflect.TypeFor[gateway.RecordPage](), "RecordDetail": reflect.TypeFor[gateway.RecordDetail](), "Verification": reflect.TypeFor[gateway.Verification](),
		"Trial": reflect.TypeFor[gateway.Trial](), "Judgment": reflect.TypeFor[gateway.Judgment](),
		"ChunkLine": reflect.TypeFor[chunkLine](), "ResultLine": reflect.TypeFor[resultLine](), "CreationLine": reflect.TypeFor[creationLine](),
	}}
	for _, tool := range gateway.Signatures() {
		data.Tools = append(data.Tools, tool)
		if tool.Alias != "" {
			tool.Name = tool.Alias
			data.Tools = append(data.Tools, tool)
		}
	}
	var text bytes.Buffer
	if err := source.Execute(&text, data); err != nil {
		return nil, err
	}
	var document any
	if err := yaml.Unmarshal(text.Bytes(), &document); err != nil {
		return nil, err
	}
	return json.Marshal(document)
}

func schemaOf(t reflect.Type) (string, error) {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[gateway.Outcome](): {Type: "string", Enum: []any{gateway.CheckOK, gateway.CheckWarning, gateway.CheckFailed, gateway.CheckSkipped}},
	}})
	if err != nil {
		return "", err
	}
	relaxSchema(schema)
	text, err := json.Marshal(schema)
	return string(text), err
}

// relaxSchema allows unknown properties, which later releases may add. It also drops
// null from each type, since a reply leaves out an empty field.
func relaxSchema(schema *jsonschema.Schema) {
	if n := len(schema.Types); n > 0 {
		schema.Type, schema.Types = schema.Types[n-1], nil
	}
	schema.AdditionalProperties = nil
	for _, field := range schema.Properties {
		relaxSchema(field)
	}
	if schema.Items != nil {
		relaxSchema(schema.Items)
	}
}
