name: four servers
window: {polls: 1}
programs: {server: [hang]}
actors: {alice: [{run: server}], bob: [{run: server}], carol: [{run: server}], dave: [{run: server}], operator: [{halt: /}]}
