name: wherever peeks fall among the writes of a secret, they show none of it and all the rest once
rules: [V6, V10]
window: {polls: 0}
programs:
  login: [{sleep: 10}, {out: "key hun"}, {sleep: 10}, {out: "ter22 ok"}, hang]
actors:
  agent:
    - drive: deploy
      stages: {secret: hunter22, extended: true}
      model_ms: 10
      waves: [[login], [{peek: login, new: true}], [{peek: login, new: true}], [{peek: login, new: true}]]
      as: run
outcomes:
  - run: {results: [{stdout: ""}, {stdout: ""}, {stdout: "key "}, {stdout: "[redacted] ok"}]}
  - run: {results: [{stdout: ""}, {stdout: ""}, {stdout: "key [redacted] ok"}, {stdout: ""}]}
  - run: {results: [{stdout: ""}, {stdout: "key "}, {stdout: ""}, {stdout: "[redacted] ok"}]}
  - run: {results: [{stdout: ""}, {stdout: "key "}, {stdout: "[redacted] ok"}, {stdout: ""}]}
