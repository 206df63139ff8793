import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.jsoup.Jsoup;

/** Fetches the URL on each line of stdin with jsoup's HTTP client, and prints the page's text as UTF-8 in hex. */
public class JsoupText {
    public static void main(String[] arguments) throws Exception {
        var lines = new BufferedReader(new InputStreamReader(System.in));
        for (String url; (url = lines.readLine()) != null; ) {
            var text = Jsoup.connect(url).ignoreContentType(true).get().wholeText();
            System.out.println(HexFormat.of().formatHex(text.getBytes(StandardCharsets.UTF_8)));
        }
    }
}
