"""The programs: which library is copied, and the source of `work`, which uses it for a few milliseconds."""

from typing import NamedTuple


class Program(NamedTuple):
    language: str
    name: str
    sources: tuple[str, ...]
    """Files or folders, below the language's installed libraries."""
    work: str
    is_held_out: bool = False
    """True if no rule or constant of the method was chosen on its profiles."""


_PYTHON_DIFFLIB = """
import own_difflib, own_textwrap
TEXT = " ".join(f"w{n * n % 97}{'-' if n % 11 == 0 else ''}x{n % 13}" for n in range(500))
def work():
    old = own_textwrap.wrap(TEXT, 50)
    new = [line.replace("x7", "y7") if n % 9 == 0 else line for n, line in enumerate(old)]
    list(own_difflib.ndiff(old, new))
    list(own_difflib.unified_diff(old, new))
"""
_PYTHON_DECIMAL = """
from own__pydecimal import Decimal
def work():
    total = Decimal(0)
    for n in range(1, 60):
        price = Decimal(f"{n * 37}.{n % 100:02}")
        total += (price * price / 7).quantize(Decimal("0.01")) + price.sqrt()
        str(total), format(price, ",.1f"), total > price
"""
_PYTHON_TOML = r"""
import own_tomllib
TABLE = '[t{0}.u]\nname = "a\\tb {0}"  # note\nsizes = [1, 2.5, 0x{0}]\nday = 2024-01-02\n'
TABLE += 'point = {{x = {0}, y = true}}\n'
TEXT = "".join(map(TABLE.format, range(60)))
def work():
    own_tomllib.loads(TEXT)
"""
_PYTHON_CONFIG = r"""
import own_configparser, own_pprint
TEXT = "".join(f"[s{n}]\nhome = /srv/{n}\nlog = %(home)s/log\nport = {n}\n; note\n" for n in range(40))
def work():
    parser = own_configparser.ConfigParser()
    parser.read_string(TEXT)
    own_pprint.pformat({name: dict(parser[name]) for name in parser.sections()}, width=40)
"""
_PYTHON_AST = r"""
import own_ast, own_tokenize, io
TEXT = "def f{0}(a, b=1):\n    return [x.y + {0} for x in a if x > b] or {{'k': f(a, *b)}}\n"
TEXT = "".join(map(TEXT.format, range(20)))
TREE = own_ast.parse(TEXT)
def work():
    own_ast.unparse(TREE), own_ast.dump(TREE), list(own_ast.walk(TREE))
    list(own_tokenize.generate_tokens(io.StringIO(TEXT).readline))
"""
_PYTHON_ADDRESSES = """
import own_ipaddress, own_shlex
LINES = [f"route add '10.{n % 9}.{n}.0/24' via \\"fe80::{n:x}:1\\"" for n in range(60)]
def work():
    words = [own_shlex.split(line) for line in LINES]
    list(own_ipaddress.collapse_addresses(own_ipaddress.ip_network(each[2]) for each in words))
    [str(own_ipaddress.ip_address(each[4])) for each in words]
"""

_GO_FLATE = """
import ("bytes"; "fmt"; "io"; "program/flate")
var text = func() (text []byte) {
    for n := 0; n < 6000; n++ { text = fmt.Appendf(text, "w%d x%d ", n*n%977, n%131) }
    return
}()
var writer, _ = flate.NewWriter(nil, 4)
func work() {
    var packed bytes.Buffer
    writer.Reset(&packed)
    writer.Write(text)
    writer.Close()
    io.Copy(io.Discard, flate.NewReader(&packed))
}
"""
_GO_XML = """
import ("program/xml")
type Item struct { Id int `xml:"id,attr"`; Name string `xml:"name"`; Tags []string `xml:"tags>tag"` }
type Shop struct { Items []Item `xml:"item"` }
func work() {
    var shop, again Shop
    for n := 0; n < 200; n++ { shop.Items = append(shop.Items, Item{n, "nuts & <bolts>", []string{"a", "bb"}}) }
    text, _ := xml.Marshal(shop)
    xml.Unmarshal(text, &again)
}
"""
_GO_REGEXP = r"""
import ("strings"; "program/regexp")
var text = strings.Repeat("GET /shop/item?id=42 from ann@example.org took 17ms; ", 150)
var mail, line = regexp.MustCompile(`(\w+)@(\w+)\.org`), regexp.MustCompile(`^(GET|PUT) (\S+) from`)
func work() {
    mail.ReplaceAllString(text, "$2")
    for _, part := range strings.Split(text, "; ") { line.FindStringSubmatch(part); mail.MatchString(part) }
}
"""
_GO_TEMPLATE = """
import ("strings"; "program/parse")
var text = strings.Repeat(`Dear {{.Name | printf "%s"}}, {{range $i, $x := .Items}}{{if $x}}{{3.5}}{{end}}{{end}}`, 200)
func work() {
    trees, _ := parse.Parse("letter", text, "", "", map[string]any{"printf": true})
    _ = trees["letter"].Copy().Root.String()
}
"""
_GO_JSON = """
import ("program/json")
type Item struct { Id int; Name string; Price float64; Tags map[string]bool }
func work() {
    var items, again []Item
    for n := 0; n < 300; n++ { items = append(items, Item{n, "a & b", float64(n) / 7, map[string]bool{"a": true}}) }
    text, _ := json.MarshalIndent(items, "", " ")
    json.Unmarshal(text, &again)
}
"""
_GO_TABLES = r"""
import ("io"; "strings"; "program/csv"; "program/tabwriter")
var text = strings.Repeat("17,nuts,\"large, \"\"zinc\"\"\",3.50,in stock\n", 2000)
func work() {
    rows, _ := csv.NewReader(strings.NewReader(text)).ReadAll()
    table := tabwriter.NewWriter(io.Discard, 4, 8, 2, ' ', 0)
    writer := csv.NewWriter(table)
    writer.Comma = '\t'
    writer.WriteAll(rows)
    table.Flush()
}
"""

_NODE_SEMVER = """
const semver = require("./semver");
const versions = Array.from({length: 300}, (_, n) => `${n % 7}.${n * n % 23}.${n % 11}${n % 5 ? "" : "-rc." + n}`);
function work() {
  semver.sort([...versions]);
  versions.filter((version, n) => semver.satisfies(version, `^${n % 7}.${n % 9}.0 || >=5.${n % 4}`));
  versions.map((version) => semver.inc(version, "minor"));
}
"""
_NODE_SELECTORS = """
const parser = require("./dist");
const selector = (n) => `ul.list-${n} > li:not(.a, #b${n}) a[href^="x${n}"]::after`;
const text = Array.from({length: 100}, (_, n) => selector(n)).join(", ");
function work() {
  parser((root) => root.walkClasses((node) => { node.value += "-x"; })).processSync(text);
}
"""
_NODE_QR_CODE = """
const QRCode = require("./QRCode");
function work() {
  const code = new QRCode(-1, 0);
  code.addData("The quick brown fox jumps over the lazy dog. ".repeat(3));
  code.make();
}
"""
_NODE_MINIMATCH = """
const {Minimatch} = require("./commonjs");
const paths = Array.from({length: 60}, (_, n) => `src/part${n % 7}/deep/er${n % 3}/file${n}.${n % 2 ? "js" : "md"}`);
function work() {
  for (let n = 0; n < 10; n++) {
    const pattern = new Minimatch(`src/**/@(er${n % 3}|x)/file[0-${n}]*.{js,ts}`);
    paths.filter((path) => pattern.match(path));
  }
}
"""
_NODE_ADDRESSES = """
const {Address4, Address6} = require("./dist/ip-address");
function work() {
  for (let n = 0; n < 100; n++) {
    const address = new Address6(`2001:db8:${n}::${n * 7}:1/64`);
    address.correctForm(), address.canonicalForm(), address.endAddress();
    new Address4(`10.${n}.3.4`).isInSubnet(new Address4("10.32.0.0/11"));
  }
}
"""
_NODE_JSON = """
const Parser = require("./jsonparse");
const items = Array.from({length: 500}, (_, n) => ({id: n, name: `nuts\\t${n}`, price: n / 7, tags: [true, null]}));
const text = Buffer.from(JSON.stringify(items));
function work() {
  new Parser().write(text);
}
"""

PROGRAMS = (
    Program("Python", "difflib", ("difflib.py", "textwrap.py"), _PYTHON_DIFFLIB),
    Program("Python", "decimal", ("_pydecimal.py",), _PYTHON_DECIMAL),
    Program("Python", "tomllib", ("tomllib",), _PYTHON_TOML),
    Program("Python", "configparser", ("configparser.py", "pprint.py"), _PYTHON_CONFIG),
    Program("Python", "ast", ("ast.py", "tokenize.py"), _PYTHON_AST, is_held_out=True),
    Program("Python", "addresses", ("ipaddress.py", "shlex.py"), _PYTHON_ADDRESSES, is_held_out=True),
    Program("Go", "flate", ("compress/flate",), _GO_FLATE),
    Program("Go", "xml", ("encoding/xml",), _GO_XML),
    Program("Go", "regexp", ("regexp",), _GO_REGEXP),
    Program("Go", "template", ("text/template/parse",), _GO_TEMPLATE),
    Program("Go", "json", ("encoding/json",), _GO_JSON, is_held_out=True),
    Program("Go", "tables", ("encoding/csv", "text/tabwriter"), _GO_TABLES, is_held_out=True),
    Program("Node", "semver", ("semver",), _NODE_SEMVER),
    Program("Node", "selectors", ("postcss-selector-parser/dist",), _NODE_SELECTORS),
    Program("Node", "qrcode", ("qrcode-terminal/vendor/QRCode",), _NODE_QR_CODE),
    Program("Node", "minimatch", ("minimatch/dist/commonjs",), _NODE_MINIMATCH),
    Program("Node", "addresses", ("ip-address/dist",), _NODE_ADDRESSES, is_held_out=True),
    Program("Node", "json", ("jsonparse/jsonparse.js",), _NODE_JSON, is_held_out=True),
)
