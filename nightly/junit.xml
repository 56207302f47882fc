<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="tank {{run_id}}">
  {{! CI systems follow a test from run to run by its suite's name, so that has no run id. }}
  <testsuite name="tank" tests="{{tests}}" failures="{{failures}}" errors="{{errors}}" skipped="{{skipped}}" time="{{seconds}}" timestamp="{{timestamp}}">
    {{! A test case in place of results that should be there. }}
    {{#each gaps}}
    <testcase classname="{{group}}" name="{{name}}" time="0">
      <error message="missing: {{message}}">missing: {{message}}</error>
    </testcase>
    {{/each}}
    {{#each cases}}
    {{#if element}}
    <testcase classname="{{target}}.{{model}}" name="{{name}}" time="{{seconds}}">
      <{{element}} message="{{label}}: {{why}}">{{label}}: {{why}}
{{#if triage}}Triage: {{triage}}
{{/if}}{{#if command}}To reproduce: {{command}}
{{/if}}</{{element}}>
      {{#if log}}
      <system-err>{{log}}</system-err>
      {{/if}}
    </testcase>
    {{else}}
    <testcase classname="{{target}}.{{model}}" name="{{name}}" time="{{seconds}}"/>
    {{/if}}
    {{/each}}
  </testsuite>
</testsuites>
