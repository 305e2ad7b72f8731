name: a character that is written in two parts is shown once, and whole
rules: [C4, V10]
window: {polls: 1, interval_ms: 20}
cases:
  - {first: e2, rest: "8094", whole: "—"}
  - {first: e280, rest: "94", whole: "—"}
  - {first: f09f98, rest: "80", whole: "😀"}
programs:
  build: [{out: a}, {out: {hex: $first}}, {sleep: 30}, {out: {hex: $rest}}, hang]
actors:
  agent:
    - drive: review
      stages: {extended: true}
      waves: [[build, {wait: build}, {peek: build, new: true}]]
      expect: {results: [{stdout: a}, {stdout: $whole}, {stdout: ""}]}
