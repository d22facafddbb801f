from llmkg.cli import main

raise SystemExit(main())
