paths:
  .github/workflows/{test,record,report,blame}.yml:
    ignore:
      # GitHub's contexts reference has these, and actionlint 1.7.12 does not know them yet.
      - 'property "workflow_(sha|repository)" is not defined in object type \{check_run_id'
