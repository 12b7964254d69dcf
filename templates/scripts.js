(() => {
"use strict";
{% for name in ["page", "tables", "charts", "threshold", "confusion", "embeddings"] %}
{{ verbatim("scripts/" ~ name ~ ".js") }}
{% endfor %}
{{ verbatim("custom.js") }}
})();
