import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jsoup.Jsoup;
import org.jsoup.nodes.Document;

/** A page filter for `mojiscope trace`. Parses the page with jsoup and serializes it in the mode `args[0]`. */
public class JsoupFilter {
    public static void main(String[] args) throws IOException {
        Charset charset = Charset.forName(System.getenv("MOJISCOPE_CHARSET"));
        Document page = Jsoup.parse(System.in, charset.name(), System.getenv("MOJISCOPE_URI"));
        System.out.write(switch (args[0]) {
            case "keep-charset" -> page.outerHtml().getBytes(charset);
            case "to-utf8" -> toUtf8(page);
            case "xml-entities" -> withXmlEntities(page);
            default -> throw new IllegalArgumentException(args[0]);
        });
        System.out.flush();
    }

    /** A correct conversion: updates the bytes, the meta and the header. */
    private static byte[] toUtf8(Document page) throws IOException {
        page.select("meta[http-equiv=Content-Type]").remove();
        page.charset(StandardCharsets.UTF_8);
        Files.writeString(Path.of(System.getenv("MOJISCOPE_CONTENT_TYPE_FILE")), "text/html; charset=UTF-8");
        return page.outerHtml().getBytes(StandardCharsets.UTF_8);
    }

    /** A faulty conversion: writes UTF-8 with only XML's five entities, and keeps the old declarations. */
    private static byte[] withXmlEntities(Document page) {
        page.outputSettings().charset(StandardCharsets.UTF_8);
        return page.outerHtml().replace("&nbsp;", "\u00a0").replace("'", "&apos;").getBytes(StandardCharsets.UTF_8);
    }
}
