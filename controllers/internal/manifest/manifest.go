// Package manifest reads the Services and Secrets out of YAML and JSON manifests, with their line numbers.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	v1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mooring-ccm/mooring/internal/words"
)

// sopsKey is the field that SOPS adds to each object of a file that it encrypts. It is gone by the time of the apply.
const sopsKey = "sops"

// Service is a Service and where it stands.
type Service struct {
	*v1.Service
	Line int
	// AnnotationLines gives the line of each annotation.
	AnnotationLines map[string]int
	// JSON is the whole object, as kubectl would send it.
	JSON []byte
}

// Fault is something that the API server would refuse.
type Fault struct {
	Line    int
	Service string
	Cause   string
	Fix     string
}

// Contents is what one input holds. Other kinds of object are skipped.
type Contents struct {
	Services []Service
	// Secrets have their stringData folded into Data. One that cannot be decoded, as an encrypted one cannot, is skipped.
	Secrets []*v1.Secret
	Faults  []Fault
	// Objects counts those of every kind.
	Objects int
}

// Read returns an error only for input that cannot be read or is past a limit.
func Read(input io.Reader) (Contents, error) {
	data, err := readBounded(input)
	if err != nil {
		return Contents{}, err
	}
	var contents Contents
	// One allowance for the whole input, or many small bombs would add up.
	allowance := allowance{anchored: map[*yaml.Node]size{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(surrogatePair.ReplaceAllFunc(data, joinPair))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return contents, nil
		} else if err != nil {
			contents.add(1, "", err, "correct the syntax, and look for tabs, no-break spaces, // comments and "+
				"Markdown fences; the rest of the file was not read")
			return contents, nil
		}
		if err := allowance.spend(&document); err != nil {
			return Contents{}, err
		}
		for _, root := range document.Content {
			contents.readObject(root, "")
		}
	}
}

// object is one mapping at the top of a document, or in a list.
type object struct {
	*yaml.Node
	fields map[string]*yaml.Node
	// impliedKind is what a list such as ServiceList holds, whose items need not say so.
	impliedKind string
}

func (c *Contents) readObject(node *yaml.Node, impliedKind string) {
	if node = resolve(node); node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			c.readObject(item, impliedKind)
		}
	}
	if node.Kind != yaml.MappingNode {
		return
	}
	fields, err := fieldsOf(node)
	if err != nil {
		c.add(node.Line, "", err, "correct it")
		return
	}
	o := object{Node: node, fields: fields, impliedKind: impliedKind}
	written := textOf(fields["kind"])
	meant := meantKind(fields)
	if written == "" {
		meant = cmp.Or(impliedKind, meant)
	}
	kind := cmp.Or(meant, written)
	itemKind, isList := strings.CutSuffix(kind, listKind)
	if kind != "" && !isList {
		c.Objects++
	}
	switch {
	case meant == listKind:
		c.checkIdentity(o, listKind, "")
		checkSchema[v1.List](c, node, "")
		c.readObject(fields["items"], "")
	case isList:
		c.readObject(fields["items"], itemKind)
	case meant == serviceKind:
		c.readService(o)
	case meant == secretKind:
		c.readSecret(o)
	}
}

// secretSchema lets a Secret's values be anything, as they may be encrypted or still to be filled in.
type secretSchema struct {
	v1.Secret
	Data       json.RawMessage `json:"data"`
	StringData json.RawMessage `json:"stringData"`
}

// readSecret finds fault only with a TLS Secret, since no other bears on a load balancer.
func (c *Contents) readSecret(o object) {
	if isEncrypted := o.fields[sopsKey] != nil; isEncrypted {
		return
	}
	if textOf(o.fields["type"]) == string(v1.SecretTypeTLS) {
		c.checkIdentity(o, secretKind, "")
		checkSchema[secretSchema](c, o.Node, "")
	}
	secret := &v1.Secret{}
	if encoded, err := toJSON(o.Node); err != nil || kubejson.Unmarshal(encoded, secret) != nil {
		return
	}
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	for key, text := range secret.StringData {
		data[key] = []byte(text)
	}
	secret.Data, secret.StringData = data, nil
	c.Secrets = append(c.Secrets, secret)
}

// readService keeps a Service that has faults if it can be decoded, so that its other mistakes are found too.
func (c *Contents) readService(o object) {
	service := withMetadata(o)
	name, faults := service.FullName(), len(c.Faults)
	c.checkIdentity(o, serviceKind, name)
	checkSchema[v1.Service](c, o.Node, name)
	c.checkMetadata(service)
	if err := service.decode(o.Node); err == nil {
		c.Services = append(c.Services, service)
	} else if len(c.Faults) == faults {
		c.add(o.Line, name, err, "correct it")
	}
}

// withMetadata begins a Service. What is wrong with the form of its metadata is left to the check of the schema.
func withMetadata(o object) Service {
	metadata, _ := fieldsOf(o.fields["metadata"])
	annotations, _ := fieldsOf(metadata["annotations"])
	service := Service{Service: &v1.Service{}, Line: o.Line, AnnotationLines: map[string]int{}}
	service.Name, service.Namespace = textOf(metadata["name"]), textOf(metadata["namespace"])
	service.Annotations = map[string]string{}
	for key, value := range annotations {
		service.Annotations[key], service.AnnotationLines[key] = textOf(value), value.Line
	}
	return service
}

// checkMetadata applies the API server's rules for the name, the namespace and the annotations.
func (c *Contents) checkMetadata(service Service) {
	const longestRule = 400
	hasNamespace, path := service.Namespace != "", field.NewPath("metadata")
	broken := apivalidation.ValidateObjectMeta(&service.ObjectMeta, hasNamespace, apivalidation.NameIsDNSLabel, path)
	slices.SortFunc(broken, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	for _, rule := range broken {
		c.Faults = append(c.Faults, Fault{
			Line: service.Line, Service: service.FullName(), Cause: words.Clip(rule.Error(), longestRule), Fix: "correct it",
		})
	}
}

// decode fills in the JSON and the spec.
func (s *Service) decode(node *yaml.Node) (err error) {
	if s.JSON, err = toJSON(node); err != nil {
		return err
	}
	return kubejson.Unmarshal(s.JSON, &struct {
		Spec *v1.ServiceSpec `json:"spec"`
	}{&s.Spec})
}

// FullName is the Service's name, after its namespace if it has one.
func (s Service) FullName() string {
	// Every finding repeats it, and a valid one is far shorter.
	const longest = 253
	return strings.TrimPrefix(s.Namespace[:min(len(s.Namespace), longest)]+"/"+s.Name[:min(len(s.Name), longest)], "/")
}

func (c *Contents) refuse(line int, service, what, fix string) {
	c.Faults = append(c.Faults, Fault{Line: line, Service: service, Cause: what + ", which the API server refuses", Fix: fix})
}

// JSON may escape a character as a surrogate pair, which is the one thing in it that YAML cannot read.
var surrogatePair = regexp.MustCompile(`(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}`)

func joinPair(escaped []byte) []byte {
	var character string
	_ = json.Unmarshal([]byte(`"`+string(escaped)+`"`), &character)
	return []byte(character)
}

var lineInError = regexp.MustCompile(`(?s)line (\d+): (.*)`)

// add takes the line from the parser's message, where that has one.
func (c *Contents) add(line int, service string, err error, fix string) {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if match := lineInError.FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(match[1])
		cause = match[2]
	}
	c.Faults = append(c.Faults, Fault{Line: line, Service: service, Cause: strings.Join(strings.Fields(cause), " "), Fix: fix})
}
