from sphinx_onnx.cli import main

raise SystemExit(main())
