<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="tank {{run_id}}" tests="{{tests}}" failures="{{failures}}" errors="{{errors}}" skipped="{{skipped}}" time="{{seconds}}" timestamp="{{timestamp}}">
    {{! A test case in place of results that should be there. }}
    {{#each gaps}}
    <testcase classname="{{group}}" name="{{name}}" time="0">
      <error message="missing: {{message}}"/>
    </testcase>
    {{/each}}
    {{#each cases}}
    {{#if element}}
    <testcase classname="{{target}}.{{model}}" name="{{name}}" time="{{seconds}}">
      <{{element}} message="{{label}}: {{why}}">{{#if triage}}Triage: {{triage}}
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
